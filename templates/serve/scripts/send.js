// Sends forms to the API.

import { discardDraft, discardDraftsOf, leaveForOwnPage } from "./drafts.js";
import { jsonOf, showFault } from "./fields.js";
import { withFiles } from "./files.js";
import { askToSignIn, current, UNREACHABLE } from "./session.js";

/** @typedef {import("./fields.js").Field} Field */
/** @typedef {{page?: string, deleted?: string[]}} Reply */

/** @type {Set<Field>} changes not yet saved. Only these are sent, so that another tab's are not undone. */
const unsaved = new Set();
/** @type {Promise<unknown>} */
let lastSent = Promise.resolve();

/**
 * @param {HTMLFormElement} form
 * @param {Field[] | undefined} fields all of them, if none are given
 * @returns {Promise<Reply>}
 */
async function request(form, fields) {
  const [url, json, method] = [new URL(current(form.action)), jsonOf(form, fields), form.dataset.method];
  if (method) for (const [name, value] of Object.entries(json)) url.searchParams.set(name, String(value));
  const options = method ? { method } : { method: "POST", body: withFiles(form, JSON.stringify(json)) };
  const response = await fetch(url, options).catch(() => undefined);
  askToSignIn(response?.status === 401);
  if (response?.status === 401) throw new Error("sign in at the top of the page, and then try again");
  const reply = await response?.json().catch(() => undefined);
  if (!response?.ok || !reply) throw new Error(reply?.error?.message ?? UNREACHABLE);
  return reply;
}

/**
 * Shows any refusal in the form, whose fields stay as they are.
 * @param {HTMLFormElement} form
 * @returns {Promise<Reply | undefined>} the reply, unless it was refused
 */
async function send(form) {
  const changed = "autosave" in form.dataset ? [...unsaved] : undefined;
  if (changed) unsaved.clear();
  try {
    const reply = await request(form, changed);
    showFault(form);
    return reply;
  } catch (fault) {
    for (const field of changed ?? []) unsaved.add(field);
    showFault(form, fault);
    return undefined;
  }
}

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

/**
 * @param {HTMLFormElement} form
 * @param {Field} changed
 */
export function autosave(form, changed) {
  unsaved.add(changed);
  sendInTurn(form);
}

/** @param {SubmitEvent} event */
export async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  if (form.method !== "post") {
    form.action = current(form.action);
    return;
  }
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const reply = await sendInTurn(form);
  if (reply) discardDraft(form);
  if (reply?.deleted) discardDraftsOf(reply.deleted.concat(form.dataset.deletes ?? []));
  if (reply?.page && !("stay" in form.dataset)) {
    const isHere = new URL(reply.page, location.href).pathname === location.pathname;
    leaveForOwnPage();
    location[isHere ? "replace" : "assign"](reply.page);
  } else {
    form.ariaBusy = null;
  }
}
