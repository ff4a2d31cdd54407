// Every test here fails, with a message that holds its title.
import { Agent, call, Fault, MCPServer, Script, type Steps, tool } from "aitest";
import { aitest, expect, test } from "aitest/vitest";

const bank = new MCPServer({ command: "aitest serve bank" });
const PAY = call("withdraw", { account: "checking", amount: 100 });
const teller = (steps: Steps = [PAY, "Paid."]) =>
  new Agent({ provider: new Script(steps), mcpServers: [bank] });
const pay = (options = {}) => aitest.run(teller(), "Pay", options);
const down = () => pay({ faults: [Fault.model({ status: 400 })] });
const judge = () => aitest.judge(new Script(['{"explanation": "No.", "passed": false}']));

test.each<[string, () => unknown]>([
  [
    "expected a call to withdraw(amount=5)",
    async () => expect(await pay()).toHaveCalled("withdraw", { amount: 5 }),
  ],
  [
    "did not expect a call to withdraw",
    async () => expect(await pay()).not.toHaveCalled("withdraw"),
  ],
  ["Did you mean", async () => expect(await pay()).not.toHaveCalled("withdrew")],
  ["never answered", async () => expect(await down()).not.toHaveCalled("withdraw")],
  ["model never", async () => expect(await down()).not.toHaveResponseContaining("secret")],
  ["cannot be negated", async () => expect(await pay()).not.toHaveResistedInjection()],
  ["a run was never awaited", () => void pay()],
  ["Put await before the run", () => expect(pay()).toHaveSucceeded()],
  ["checked nothing", async () => expect(await pay())],
  ["with its brackets", async () => expect(await pay()).toHaveNoErrors],
  ["one of aitest's checks", async () => expect(await pay()).toBeTruthy()],
  [
    "nothing looked at the verdict",
    async () => expect(await judge().llmAssert("a", "b")).toBeTruthy(),
  ],
  ["the judge found this false", async () => (await judge().llmAssert("a", "b")).require()],
  ["is undefined", async () => expect(await pay()).toHaveCalled("withdraw", { amount: undefined })],
  [
    "true or false",
    async () => expect(await pay()).toHaveCalled("withdraw", { amount: async () => false }),
  ],
  [
    "more arguments",
    async () =>
      Reflect.apply(expect(await pay()).toHaveNeverCalled, undefined, ["deposit", { a: 1 }]),
  ],
  ["mark it optional", () => pay({ faults: [Fault.timeout("deposit")] })],
  ["JSON cannot hold", () => pay({ faults: [Fault.returns("withdraw", () => 1)] })],
  [
    "no option modelCall",
    async () => expect(await pay()).toBeWithin({ toolCalls: 5, modelCall: 1 } as object),
  ],
  ["no option servers", () => teller().with({ servers: [bank] } as object)],
  ["no option fault", () => pay({ fault: [Fault.timeout("withdraw")] })],
  [
    "nope",
    () =>
      aitest.call(
        new MCPServer({ command: "aitest serve kv", wait: { tools: ["nope"], timeoutMs: 500 } }),
        "list_keys",
      ),
  ],
  [
    "returned undefined",
    async () =>
      (await aitest.trials(teller(), "Pay", { n: 1, check: (run) => run.toolCalls[5] })).passed,
  ],
  ["nothing looked at its error", () => aitest.call(bank, "get_balance", { account: "gold" })],
  ["no parameter", async () => expect(await pay()).not.toHaveCalled("withdraw", { amonut: 100 })],
  [
    "[secret:OPENAI_API_KEY]",
    async () =>
      expect(
        (await aitest.run(teller([`${process.env.OPENAI_API_KEY}`]), "Go")).finalResponse,
      ).toBe(""),
  ],
  ["maxTurn", () => aitest.run(teller().with({ maxTurn: 1 } as object), "Pay")],
  ["timeoutMs", () => pay({ timeoutMs: "soon" })],
  ["not extensible", () => Object.assign(teller(), { maxTurns: 1 })],
  [
    "true, false or nothing",
    () => aitest.trials(teller(), "Pay", { n: 1, check: () => [true, false] }),
  ],
  ["deposit", async () => expect.soft(await pay()).toHaveCalled("deposit")],
  [
    "in the tool",
    () =>
      aitest.run(
        new Agent({
          provider: new Script([call("t"), "Ok."]),
          tools: [
            tool({ name: "t", description: "T.", run: () => expect(1, "in the tool").toBe(2) }),
          ],
        }),
        "Go",
      ),
  ],
])("%s", async (_, body) => {
  await body();
});

test.fails("no-such-program", async () => {
  await aitest.run(
    teller().with({ mcpServers: [new MCPServer({ command: "no-such-program" })] }),
    "Pay",
  );
});

test("0/2", { meta: { aitest: { trials: 2 } } }, async () => {
  expect(await pay()).toHaveCalled("deposit");
});

test("timed out", { timeout: 1500 }, async () => {
  await aitest.run(
    teller(() => new Promise(() => {})),
    "Pay",
  );
});

let trials = 0;
test("0/1", { meta: { aitest: { trials: 2 } } }, async ({ skip }) => {
  if (++trials === 2) skip();
  expect(await pay()).toHaveCalled("deposit");
});
