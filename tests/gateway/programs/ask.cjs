// What a test's own few lines of JavaScript need: `node -r ./ask.cjs -e "ask('Hi')"`.
globalThis.ask = async (content) => {
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${process.env.OPENAI_API_KEY}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ model: "gpt-5-mini", messages: [{ role: "user", content }] }),
  });
  return (await response.json()).choices?.[0].message.content;
};
