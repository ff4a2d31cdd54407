// The address, `#/view?key=value`. It holds all state that is worth a link.

function address(view, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `#/${view}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** `from` is the query of the list that the test stands in, which Next and Previous follow. */
const testAddress = (test, from = {}) => address("test", { name: test.name, ...from });

function currentAddress() {
  const [, path = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/s) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Notes in the address what the page shows already. */
function amendAddress(changes) {
  const { path, query } = currentAddress();
  history.replaceState(history.state, "", address(path, { ...query, ...changes }));
}
