// Conveniences only: every page works without them.
"use strict";

// A field, so that it outlasts a refusal, a comment or a refresh, which all keep what was typed.
const edited = document.getElementById("edited");
let isSending = false;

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
  edited.value = "yes";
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
  document.getElementById("decision").open = true;
  edited.value = "yes";
}

document.getElementById("many")?.removeAttribute("hidden");

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("[data-ticks]")) {
    event.preventDefault();
    for (const box of document.getElementsByName(target.dataset.ticks)) box.checked = true;
  }
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-answer]")) addToAnswer(target);
  if (target.matches("#many button")) setManyTools(target.parentElement);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("input", ({ target }) => {
  if (edited && target.name && target.name !== "comment") edited.value = "yes";
  if (target.dataset.selects) document.getElementById(target.dataset.selects).checked = true;
  if (target.closest(".card")) document.getElementById("decision").open = true; // where it is saved
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else isSending = event.submitter?.formMethod !== "dialog";
});

addEventListener("beforeunload", (event) => {
  if (!isSending && (edited?.value || document.getElementById("comment")?.value)) event.preventDefault();
  isSending = false;
});

// A page that can't update itself must not pass for a current one.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  document.getElementById("offline").hidden = Boolean(detail.successful);
});
