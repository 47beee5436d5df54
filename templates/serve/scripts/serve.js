// The served pages' script. The server draws everything; this sends forms and puts what streams in place.
//
//   form[method=post]   is sent to its action as JSON, and the browser then goes to the reply's `page`
//     data-method       another method, with the fields in the query
//     data-stay         stays on the page
//     data-autosave     is also sent on each change, with only what has changed
//     data-draft        names the draft that keeps what is typed into it
//     data-deletes      names the matter whose drafts go with it
//     data-always       names objects that are sent even when they are empty
//   name="a/b"          is sent as {"a": {"b": …}}; data-lines makes it a list; data-name is never sent
//   data-when="a=x y"   is shown and sent only while the field a is x or y; `;` joins such conditions
//   data-live="URL"     is kept as that event stream draws it, and the page is loaded again when it ends

import { keepDrafts, saveDraft } from "./drafts.js";
import { showWhatApplies } from "./fields.js";
import { addPicked } from "./files.js";
import { keepLive } from "./live.js";
import { autosave, submit } from "./send.js";
import { keepSignedIn } from "./session.js";

/** @param {Event} event */
function change({ target }) {
  const form = target instanceof Element ? target.closest("form") : null;
  if (!form) return;
  if (target instanceof HTMLInputElement && target.type === "file") addPicked(form, target);
  if (target instanceof HTMLInputElement && "autosave" in form.dataset) autosave(form, target);
  showWhatApplies(form);
  saveDraft(form);
}

/**
 * A browser cannot point to a bad value in a closed fold, and would do nothing.
 * @param {Event} event
 */
function unfold({ target }) {
  if (target instanceof Element) target.closest("details")?.setAttribute("open", "");
}

keepSignedIn();
keepDrafts();
document.addEventListener("submit", submit);
document.addEventListener("change", change);
document.addEventListener("invalid", unfold, true);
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
