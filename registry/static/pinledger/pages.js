// Conveniences only: every page works without them.
"use strict";

let hasUnsentText = false;

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    prompt("Copy this:", button.dataset.copy); // there is no clipboard over plain HTTP
    return;
  }
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1200);
}

function addToAnswer(button) {
  const answer = document.getElementById(button.dataset.answer);
  answer.value = `${answer.value} ${button.parentElement.querySelector("span").textContent}`.trim();
  answer.focus();
  hasUnsentText = true;
}

// It only fills in the form: the approval is what saves it.
function setManyTools(bar) {
  const part = bar.querySelector("input").value.trim().toLowerCase();
  const [verb, value] = bar.querySelector("select").value.split(" ");
  const cards = [...document.querySelectorAll(".card:has(select)")].filter((card) =>
    card.querySelector("header code").textContent.toLowerCase().includes(part),
  );
  for (const card of cards) {
    if (verb === "access") card.querySelector("select").value = value;
    else card.querySelector(`[name^=labels][value=${value}]`).checked = verb === "add";
  }
  bar.querySelector("output").value = `${cards.length} set. Approve to save.`;
  document.getElementById("decision").open = hasUnsentText = true;
}

document.getElementById("many")?.removeAttribute("hidden");

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-answer]")) addToAnswer(target);
  if (target.matches("#many button")) setManyTools(target.parentElement);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("input", ({ target }) => {
  if (target.closest("[data-keep]") && target.name) hasUnsentText = true;
  if (target.dataset.selects) document.getElementById(target.dataset.selects).checked = true;
  if (target.closest(".card")) document.getElementById("decision").open = true; // where it is saved
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else if (event.submitter?.formMethod !== "dialog") hasUnsentText = false;
});

addEventListener("beforeunload", (event) => {
  if (hasUnsentText) event.preventDefault();
});

// A page that can't update itself must not pass for a current one.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  document.getElementById("offline").hidden = Boolean(detail.successful);
});
