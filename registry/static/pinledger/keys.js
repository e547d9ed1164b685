// The keyboard in lists and reviews. No key decides anything: "a" only puts the focus on the button.
"use strict";

function moveInList(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const here = rows.indexOf(document.activeElement);
  rows[here < 0 ? 0 : here + step]?.focus();
}

function reveal(element) {
  if (!element) return;
  for (let part = element; part; part = part.parentElement) if (part.matches("details")) part.open = true;
  element.scrollIntoView({ block: "center" });
  element.focus();
}

const KEYS = new Map([
  ["j", () => (document.getElementById("next") ? document.getElementById("next").click() : moveInList(1))],
  ["k", () => (document.getElementById("previous") ? document.getElementById("previous").click() : moveInList(-1))],
  ["a", () => reveal(document.querySelector("button[name=do][value=approve]"))],
  ["r", () => reveal(document.getElementById("reject_reason"))],
]);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !KEYS.has(event.key)) return;
  event.preventDefault();
  KEYS.get(event.key)();
});
