// Keeps what is typed into a form until it is sent.
//
// Drafts are a client's text, so they are in sessionStorage: no other tab can read them, and they go with this one.
// A file's name is kept, and none of its contents.

import { fieldsIn, nameOf } from "./fields.js";
import { chosenIn, setChosen } from "./files.js";

/** @typedef {{[name: string]: string}} Values */

/** @type {Map<HTMLFormElement, Values>} each form's values as the server drew them */
const originals = new Map();
/** @type {Set<HTMLFormElement>} those whose draft lacks something that leaving the page would lose */
const incomplete = new Set();
let isLeavingForOwnPage = false;

/** @param {HTMLFormElement} form */
const keyOf = (form) => `draft:${form.dataset.draft}`;
/** @param {HTMLFormElement} form */
const editable = (form) => fieldsIn(form).filter((field) => nameOf(field) && field.type !== "hidden");

/**
 * @param {HTMLFormElement} form
 * @returns {Values}
 */
function valuesIn(form) {
  /** @type {Values} */
  const values = {};
  for (const field of editable(form)) {
    const isOff = field.matches("[type=checkbox], [type=radio]") && !field.matches(":checked");
    values[nameOf(field)] ||= isOff ? "" : field.value;
  }
  return values;
}

/**
 * @param {HTMLFormElement} form
 * @param {Values} values
 */
function fill(form, values) {
  for (const field of editable(form)) {
    const value = values[nameOf(field)];
    if (value === undefined) continue;
    if (field instanceof HTMLInputElement && ["checkbox", "radio"].includes(field.type)) {
      field.checked = field.value === value;
    } else {
      field.value = value;
    }
    field.closest("details")?.setAttribute("open", "");
  }
}

/** @param {HTMLFormElement} form */
export function saveDraft(form) {
  const original = originals.get(form);
  if (!original) return;
  const changes = Object.entries(valuesIn(form)).filter(([name, value]) => value !== original[name]);
  const files = chosenIn(form).map(({ name }) => name);
  const isEmpty = changes.length + files.length === 0;
  incomplete[chosenIn(form).some(({ file }) => file) ? "add" : "delete"](form);
  try {
    sessionStorage.removeItem(keyOf(form));
    if (!isEmpty) sessionStorage.setItem(keyOf(form), JSON.stringify({ values: Object.fromEntries(changes), files }));
  } catch {
    incomplete.add(form);
  }
  form.querySelector("[data-draft-note]")?.toggleAttribute("hidden", !sessionStorage.getItem(keyOf(form)));
}

/** @param {HTMLFormElement} form */
export function discardDraft(form) {
  if (!originals.has(form)) return;
  form.reset();
  setChosen(form, []);
  form.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {string[]} owners the ids of runs that were deleted, and the key of any matter */
export function discardDraftsOf(owners) {
  const isTheirs = (/** @type {string} */ key) => owners.some((id) => key.startsWith(`draft:${id}/`));
  for (const key of Object.keys(sessionStorage).filter(isTheirs)) sessionStorage.removeItem(key);
}

/** Call this before going to another of the server's pages in this tab, which keeps its drafts. */
export function leaveForOwnPage() {
  isLeavingForOwnPage = true;
}

export function keepDrafts() {
  for (const form of [...document.forms].filter((form) => form.dataset.draft)) {
    originals.set(form, valuesIn(form));
    const { values = {}, files = [] } = JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "{}");
    fill(form, values);
    const unopened = files.map((/** @type {string} */ name) => ({ name }));
    setChosen(form, unopened);
    saveDraft(form);
    form.addEventListener("input", () => saveDraft(form));
    form.querySelector("[data-discard]")?.addEventListener("click", () => discardDraft(form));
  }
  document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
    const link = target instanceof Element && target.closest("a[href^='/']:not([href*='/api/'])");
    isLeavingForOwnPage = Boolean(link) && !(ctrlKey || metaKey || shiftKey);
  });
  // Closing the tab would lose a draft, and any way of leaving would lose the files.
  window.addEventListener("beforeunload", (event) => {
    const hasDraft = [...originals.keys()].some((form) => sessionStorage.getItem(keyOf(form)));
    if (incomplete.size > 0 || (hasDraft && !isLeavingForOwnPage)) event.preventDefault();
    isLeavingForOwnPage = false;
  });
}
