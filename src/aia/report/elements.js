"use strict";
// What the pages of --html and of aia review share.

function byId(id) {
  return document.getElementById(id);
}

// Makes an element. Strings among the children become text nodes, never markup.
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

function fold(text) {
  return text.normalize("NFC").trim().toLowerCase();
}

// Makes a keyword's button. Unless the confidence is null, it is shown, and fills the button as far.
function keywordButton(keyword, kind, confidence, onclick) {
  const button = make("button", { className: `keyword ${kind}`, onclick }, make("bdi", {}, keyword));
  if (confidence !== null) {
    button.append(make("small", {}, confidence.toFixed(2)));
    button.style.setProperty("--share", `${100 * confidence}%`);
  }
  return button;
}
