#!/usr/bin/env node
// `npx aitest`.
import { addon } from "./engine/addon.js";

process.exit(addon().main(process.argv.slice(2)));
