// Starts the console: signs in, then shows the page that the address names.

import { forgetKey, hasKey, keepKey, loadIdentity } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { currentRoute } from "./lib/route.js";
import { pageFor } from "./pages/index.js";
import { signInPage } from "./pages/sign-in.js";
import { shell } from "./ui/shell.js";
import { errorState } from "./ui/states.js";
import { restoreTheme } from "./ui/theme.js";

let frame = null; // the shell, while signed in
let visit = new AbortController(); // ends the requests and streams of the page being left

function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key === null) return;
  history.replaceState(null, "", location.pathname);
  signIn(key);
}

function signIn(key) {
  keepKey(key);
  frame = null;
}

function signOut(reason) {
  visit.abort();
  forgetKey();
  frame = null;
  document.title = "Sign in · turnkeep";
  const onKey = (key) => {
    signIn(key);
    show();
  };
  document.body.replaceChildren(signInPage(reason, onKey));
  document.querySelector("input").focus();
}

async function show() {
  takeKeyFromAddress();
  if (!hasKey()) return signOut();
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  try {
    if (!frame) {
      await loadIdentity(signal);
      frame = shell(() => signOut());
      document.body.replaceChildren(frame.node);
    }
    const route = currentRoute();
    const { section, render } = pageFor(route);
    frame.leaveFor(section);
    const page = await render({ ...route, section, signal });
    if (!signal.aborted) frame.show(page);
  } catch (error) {
    if (signal.aborted) return;
    if (frame) frame.show(errorState(error, show));
    else document.body.replaceChildren(h("main.gate", errorState(error, show)));
  }
}

addEventListener("hashchange", show);
addEventListener("keyrefused", () => signOut("That key was not accepted. It may be mistyped or revoked."));
restoreTheme();
show();
