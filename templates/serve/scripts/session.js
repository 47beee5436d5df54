// Keeps a page working after the server restarts with a new root, the secret start of every address.
//
// The newest root is in localStorage, so that one sign-in serves every tab and bookmark. Whoever has the port next
// can read it, but it admits nobody once its server has stopped. The token is never stored.

import { showFault } from "./fields.js";

const ROOT = /^\/[0-9a-f]{48}(?=\/|$)/;
export const UNREACHABLE = "the server did not answer; is `council serve` still running?";
/** Tells of `signed-in`, here or in another tab. */
export const session = new EventTarget();

/** Empty on a page that was refused. */
const pageRoot = document.querySelector("main")?.dataset.root ?? "";

/**
 * @param {string} address
 * @returns {string} the same one under the newest root
 */
export function current(address) {
  const url = new URL(address, location.href);
  const root = localStorage.getItem("root")?.match(ROOT)?.[0];
  if (root) url.pathname = root + url.pathname.replace(ROOT, "");
  return url.href;
}

/** @param {boolean} isNeeded */
export function askToSignIn(isNeeded) {
  document.getElementById("signed-out")?.toggleAttribute("hidden", !isNeeded);
}

function goOn() {
  const wanted = new URL(current(location.href));
  wanted.searchParams.delete("token");
  if (pageRoot) {
    history.replaceState(null, "", wanted);
    askToSignIn(false);
    session.dispatchEvent(new Event("signed-in"));
  } else if (wanted.pathname !== location.pathname) {
    location.replace(wanted);
  }
}

/** @param {HTMLFormElement} form */
async function signIn(form) {
  const given = new URLSearchParams({ token: String(new FormData(form).get("token")) });
  const response = await fetch(`/?${given}`).catch(() => undefined);
  const root = response?.ok && new URL(response.url).pathname.match(ROOT)?.[0];
  if (!root) return showFault(form, new Error(response ? "that is not this server's link or token" : UNREACHABLE));
  form.reset();
  showFault(form);
  localStorage.setItem("root", root);
  goOn();
}

export function keepSignedIn() {
  const form = document.getElementById("sign-in");
  if (pageRoot) localStorage.setItem("root", pageRoot);
  if (!(form instanceof HTMLFormElement)) return;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(form);
  });
  window.addEventListener("storage", ({ key }) => key === "root" && goOn());
  if (!pageRoot) goOn();
}
