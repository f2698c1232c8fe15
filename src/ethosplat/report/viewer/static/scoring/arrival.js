// Reads the address before the viewer rewrites it. The scoring key leaves it, so that a link from
// the address bar only lets one look.
"use strict";

const GIVEN_KEY = "ethosplat/given key";
const askedTask = new URLSearchParams(location.search).get("task");

function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return false;
  history.replaceState(null, "", location.pathname + location.search);
  sessionStorage.setItem(GIVEN_KEY, key);
  return true;
}

takeKey();
addEventListener("hashchange", () => takeKey() && location.reload());
