// Reads a form's fields.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */
/** @typedef {{[name: string]: unknown}} Json */

/**
 * @param {ParentNode} parent
 * @returns {Field[]}
 */
export function fieldsIn(parent) {
  return [
    ...parent.querySelectorAll("input"),
    ...parent.querySelectorAll("textarea"),
    ...parent.querySelectorAll("select"),
  ];
}

/**
 * @param {Field} field
 * @returns {boolean} whether it has something to send
 */
function isGiven(field) {
  const unticked = field instanceof HTMLInputElement && ["checkbox", "radio"].includes(field.type) && !field.checked;
  return !field.disabled && !unticked && field.value !== "";
}

/**
 * @param {Field} field
 * @returns {boolean | number | string | string[]}
 */
function valueIn(field) {
  if (field.type === "checkbox") return true;
  if (field.type === "number") return Number(field.value);
  return "lines" in field.dataset ? field.value.split("\n").filter((line) => line.trim()) : field.value;
}

/**
 * @param {HTMLFormElement} form
 * @param {Field[]} fields those to send
 * @returns {Json}
 */
export function jsonOf(form, fields = fieldsIn(form)) {
  /** @type {Json} */
  const json = Object.fromEntries((form.dataset.always?.split(" ") ?? []).map((name) => [name, {}]));
  for (const field of fields.filter((field) => field.name && isGiven(field))) {
    const [outer = "", inner] = field.name.split("/");
    json[outer] = inner ? { .../** @type {Json} */ (json[outer]), [inner]: valueIn(field) } : valueIn(field);
  }
  return json;
}

/**
 * @param {Field} field
 * @returns {string}
 */
export function nameOf(field) {
  return field.dataset.name ?? field.name;
}

/** @param {HTMLFormElement} form */
export function showWhatApplies(form) {
  const given = fieldsIn(form).filter(isGiven);
  /** @param {string} condition */
  const holds = (condition) => {
    const [name, wanted = ""] = condition.split(/=(.*)/);
    return wanted.split(" ").includes(given.find((field) => nameOf(field) === name)?.value ?? "");
  };
  for (const part of /** @type {NodeListOf<HTMLElement>} */ (form.querySelectorAll("[data-when]"))) {
    const applies = (part.dataset.when ?? "").split(";").every(holds);
    part.hidden = !applies;
    for (const field of fieldsIn(part)) field.disabled = !applies;
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {unknown} [fault] none hides the last one
 */
export function showFault(form, fault) {
  const notice = form.querySelector("[data-fault]");
  if (!(notice instanceof HTMLElement)) return;
  notice.textContent = fault instanceof Error ? fault.message : "";
  notice.hidden = !fault;
  if (fault) notice.scrollIntoView({ block: "nearest" });
}
