"use strict";

// A sign-in link carries its token after "#", which browsers never send to a server.
const token = location.hash.slice(1);
if (token) {
  history.replaceState(null, "", location.pathname);
  const field = document.getElementById("token");
  if (field) {
    field.value = token;
    field.form.submit();
  }
}

// One decision a page: a second key, pressed before the next comment shows, does nothing.
let sent = false;
document.addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = true;
});

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a Bangla or Arabic layout the keys type other letters, so their place counts instead.
  const key = /^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const control = document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
  if (control) {
    event.preventDefault();
    control.click();
  }
});
