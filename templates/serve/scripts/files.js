// The files chosen for a form. Each choice adds to them, where the browser's own picker would start again.

/**
 * A file is absent when a draft names it, since a page cannot open one that the user has not just chosen.
 * @typedef {{name: string, file?: File}} Chosen
 */

/** @type {WeakMap<HTMLFormElement, Chosen[]>} */
const lists = new WeakMap();

/**
 * @param {HTMLFormElement} form
 * @returns {Chosen[]}
 */
export function chosenIn(form) {
  return lists.get(form) ?? [];
}

/**
 * @param {HTMLFormElement} form
 * @param {Chosen[]} chosen
 */
export function setChosen(form, chosen) {
  lists.set(form, chosen);
  form.querySelector("[data-files]")?.replaceChildren(...chosen.map((one) => itemFor(form, one)));
}

/**
 * @param {HTMLFormElement} form
 * @param {Chosen} one
 */
function itemFor(form, one) {
  const name = document.createElement("span");
  name.textContent = one.file ? one.name : `${one.name} (choose it again)`;
  name.classList.toggle("wary", !one.file);
  const remove = Object.assign(document.createElement("button"), { type: "button", className: "slim" });
  remove.textContent = "Remove";
  remove.ariaLabel = `Remove ${one.name}`;
  remove.addEventListener("click", () => {
    const others = chosenIn(form).filter((other) => other !== one);
    setChosen(form, others);
    form.dispatchEvent(new Event("change", { bubbles: true }));
  });
  const item = document.createElement("li");
  item.append(name, remove);
  return item;
}

/**
 * Moves what was just picked to the form's list.
 * @param {HTMLFormElement} form
 * @param {HTMLInputElement} picker
 */
export function addPicked(form, picker) {
  const picked = [...(picker.files ?? [])];
  /** @param {Chosen} old */
  const isPickedAgain = ({ name, file }) =>
    picked.some((fresh) => fresh.name === name && (!file || fresh.lastModified === file.lastModified));
  const kept = chosenIn(form).filter((old) => !isPickedAgain(old));
  setChosen(form, [...kept, ...picked.map((file) => ({ name: file.name, file }))]);
  picker.value = "";
}

/**
 * @param {HTMLFormElement} form
 * @param {string} json
 * @returns {string | FormData} the JSON, with the form's files if it has any
 */
export function withFiles(form, json) {
  const body = new FormData();
  for (const box of form.querySelectorAll("[data-saved]:checked")) {
    body.append("saved", box.getAttribute("data-saved") ?? "");
  }
  for (const { name, file } of chosenIn(form)) {
    if (!file) throw new Error(`choose ${name} again, or remove it`);
    body.append("file", file);
  }
  if (!body.has("file") && !body.has("saved")) return json;
  // A browser that is refused in the middle of an upload shows no reason.
  const limit = Number(form.querySelector("[data-limit]")?.getAttribute("data-limit"));
  if (chosenIn(form).reduce((bytes, { file }) => bytes + (file?.size ?? 0), json.length) > limit) {
    throw new Error(`the files are over the limit of ${limit / 1e6} MB together`);
  }
  body.append("request", json);
  return body;
}
