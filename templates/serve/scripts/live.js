// Keeps a part of a page as an event stream draws it.

import { askToSignIn, current, session } from "./session.js";

/**
 * Makes the children of `shown` like those of `wanted`. Nodes are kept where they can be, and with them the
 * reader's focus, selection, scrolling and open folds.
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
      for (const name of old.getAttributeNames())
        if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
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
export function keepLive(region) {
  /** @type {EventSource | undefined} */
  let source;
  let isLeaving = false;
  /** @param {boolean} offline */
  const report = (offline) => document.getElementById("offline")?.toggleAttribute("hidden", !offline);
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(current(region.dataset.live ?? ""));
    source.onopen = () => report(false);
    source.onerror = () => {
      // It tries again by itself unless it was refused.
      const isRefused = source?.readyState === EventSource.CLOSED;
      report(!isRefused && !isLeaving);
      askToSignIn(isRefused && !isLeaving);
    };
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
  session.addEventListener("signed-in", connect);
  // Leaving the page breaks the stream, and that is no fault of the server's.
  window.addEventListener("beforeunload", ({ defaultPrevented }) => {
    isLeaving = !defaultPrevented;
  });
  connect();
}
