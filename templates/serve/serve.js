// The served pages' only script. The server draws everything; this sends forms and puts what streams in place.
//
//   form[method=post]   is sent to its action as JSON, and the browser then goes to the reply's `page`
//     data-method       another method, with the fields in the query
//     data-stay         stays on the page
//     data-autosave     is also sent on each change
//     data-always       names objects that are sent even when they are empty
//   name="a/b"          is sent as {"a": {"b": …}}; data-lines makes it a list; data-name is never sent
//   data-when="a=x y"   is shown and sent only while the field a is x or y; `;` joins such conditions
//   data-live="URL"     is kept as that event stream draws it, and the page is loaded again when it ends

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */
/** @typedef {{[name: string]: unknown}} Json */

/**
 * @param {ParentNode} parent
 * @returns {Field[]}
 */
function fieldsIn(parent) {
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
 * @returns {Json}
 */
function jsonOf(form) {
  /** @type {Json} */
  const json = Object.fromEntries((form.dataset.always?.split(" ") ?? []).map((name) => [name, {}]));
  for (const field of fieldsIn(form).filter((field) => field.name && isGiven(field))) {
    const [outer = "", inner] = field.name.split("/");
    json[outer] = inner ? { .../** @type {Json} */ (json[outer]), [inner]: valueIn(field) } : valueIn(field);
  }
  return json;
}

/**
 * @param {HTMLFormElement} form
 * @returns {string | FormData}
 */
function bodyOf(form) {
  const json = JSON.stringify(jsonOf(form));
  const picker = /** @type {HTMLInputElement | null} */ (form.querySelector("input[type=file]"));
  const files = [...(picker?.files ?? [])];
  if (files.length === 0) return json;
  const limit = Number(picker?.dataset.limit);
  // A browser that is refused in the middle of an upload shows no reason.
  if (files.reduce((bytes, file) => bytes + file.size, json.length) > limit) {
    throw new Error(`the files are over the limit of ${limit / 1e6} MB together`);
  }
  const body = new FormData();
  body.append("request", json);
  for (const file of files) body.append("file", file);
  return body;
}

/**
 * Shows any refusal in the form, whose fields stay as they are.
 * @param {HTMLFormElement} form
 * @returns {Promise<{page?: string} | undefined>} the reply, unless it was refused
 */
async function send(form) {
  const notice = /** @type {HTMLElement | null} */ (form.querySelector("[data-fault]"));
  const method = form.dataset.method;
  try {
    const query = new URLSearchParams(Object.entries(jsonOf(form)).map(([name, value]) => [name, String(value)]));
    const sending = method
      ? fetch(`${form.action}?${query}`, { method })
      : fetch(form.action, { method: "POST", body: bodyOf(form) });
    const response = await sending.catch(() => {
      throw new Error("the server did not answer; is `council serve` still running?");
    });
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.error.message);
    if (notice) notice.hidden = true;
    return reply;
  } catch (fault) {
    if (notice) {
      notice.textContent = fault instanceof Error ? fault.message : String(fault);
      notice.hidden = false;
      notice.scrollIntoView({ block: "nearest" });
    }
    return undefined;
  }
}

/** @type {Promise<unknown>} */
let lastSent = Promise.resolve();

/**
 * Sends forms one at a time, so that an older state of one never lands on a newer.
 * @param {HTMLFormElement} form
 * @returns {ReturnType<typeof send>}
 */
function sendInTurn(form) {
  const sent = lastSent.then(() => send(form));
  lastSent = sent;
  return sent;
}

/** @param {SubmitEvent} event */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const reply = await sendInTurn(form);
  if (reply?.page && !("stay" in form.dataset)) {
    const isHere = new URL(reply.page, location.href).pathname === location.pathname;
    location[isHere ? "replace" : "assign"](reply.page);
  } else {
    form.ariaBusy = null;
  }
}

/** @param {HTMLFormElement} form */
function showWhatApplies(form) {
  const given = fieldsIn(form).filter(isGiven);
  /** @param {string} condition */
  const holds = (condition) => {
    const [name, wanted = ""] = condition.split("=");
    return wanted.split(" ").includes(given.find((field) => (field.dataset.name ?? field.name) === name)?.value ?? "");
  };
  for (const part of /** @type {NodeListOf<HTMLElement>} */ (form.querySelectorAll("[data-when]"))) {
    const applies = (part.dataset.when ?? "").split(";").every(holds);
    part.hidden = !applies;
    for (const field of fieldsIn(part)) field.disabled = !applies;
  }
}

/**
 * Makes the children of `shown` like those of `wanted`. Nodes are kept where they can be, and with them the
 * reader's focus, selection and scrolling.
 * @param {Node} shown
 * @param {Node} wanted
 */
function patch(shown, wanted) {
  const fresh = [...wanted.childNodes];
  fresh.forEach((node, place) => {
    const old = shown.childNodes[place];
    if (!old) {
      shown.appendChild(node);
    } else if (old.nodeName !== node.nodeName) {
      old.replaceWith(node);
    } else if (old instanceof Element && node instanceof Element) {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, node);
    } else if (old.nodeValue !== node.nodeValue) {
      old.nodeValue = node.nodeValue;
    }
  });
  while (shown.childNodes.length > fresh.length) shown.lastChild?.remove();
}

/**
 * A browser allows a server six connections, so a hidden tab gives its own up.
 * @param {HTMLElement} region
 */
function keepLive(region) {
  /** @type {EventSource | undefined} */
  let source;
  /** @param {boolean} offline */
  const report = (offline) => document.getElementById("offline")?.toggleAttribute("hidden", !offline);
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(region.dataset.live ?? "");
    source.onopen = () => report(false);
    source.onerror = () => report(true);
    source.onmessage = (event) => {
      const drawn = document.createElement("template");
      drawn.innerHTML = event.data;
      patch(region, drawn.content);
    };
    source.addEventListener("ended", () => {
      source?.close();
      location.reload();
    });
  };
  document.addEventListener("visibilitychange", connect);
  // Leaving the page breaks the stream, and that is no fault of the server's.
  window.addEventListener("beforeunload", () => {
    if (source) source.onerror = null;
  });
  connect();
}

document.addEventListener("submit", submit);
document.addEventListener("change", ({ target }) => {
  const form = target instanceof Element ? target.closest("form") : null;
  if (form) showWhatApplies(form);
  if (form && "autosave" in form.dataset) sendInTurn(form);
});
document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof Element) target.closest("form")?.requestSubmit();
});
// Going back restores a form as it was left.
window.addEventListener("pageshow", () => {
  for (const form of document.forms) {
    form.ariaBusy = null;
    showWhatApplies(form);
  }
});
for (const region of document.querySelectorAll("[data-live]")) if (region instanceof HTMLElement) keepLive(region);
