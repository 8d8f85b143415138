// The API key: where it is kept, and the page that asks for it. It travels in a header, never in an address.

import { h } from "./dom.js";

const NAME = "aloof.key";

export const storedKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

// Loading the page afresh also drops all that the old key could read.
export function useKey(key, storage) {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
  if (key) storage.setItem(NAME, key);
  location.reload();
}

export function keyPage() {
  const key = h("input", { id: "key", type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  const onsubmit = (event) => {
    event.preventDefault();
    useKey(key.value.trim(), remember.checked ? localStorage : sessionStorage);
  };
  const element = h(
    "form.sign-in",
    { onsubmit },
    h("h1", "This service needs a key"),
    storedKey() && h("p.notice.bad", { role: "alert" }, "The service does not know that key."),
    h("p", "A key with the read scope shows everything. Feedback and muting need write, and changing a config needs admin."),
    h("label", { for: "key" }, "API key"),
    key,
    h("label", remember, " Remember it in this browser, and not only in this tab"),
    h("button.primary", "Open"),
  );
  return { title: "Key", element, focus: () => key.focus() };
}
