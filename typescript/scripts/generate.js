// Writes the types of the bridge's messages, from their JSON Schemas.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const from = (path) => new URL(path, import.meta.url);

mkdirSync(from("../src/generated"), { recursive: true });
for (const name of ["request", "response"]) {
  const schema = JSON.parse(
    readFileSync(from(`../../crates/aitest/src/bridge/schema/${name}.json`)),
  );
  if (name === "request") schema.$defs.Ref = { tsType: 'import("../engine/addon.js").Handle' };
  const options = { additionalProperties: false, format: false, bannerComment: "" };
  writeFileSync(from(`../src/generated/${name}.ts`), await compile(schema, name, options));
}
