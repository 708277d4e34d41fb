// The cards of photos, and the dialog. It follows elements.js.

const OWNERS = { yours: "yours", machine: "written by aia", suggested: "suggested", rejected: "refused" };

// Goes to a view. Its fields stand in the address, so that a reload and the Back button work.
function addressOf(fields) {
  return `#${new URLSearchParams(fields)}`;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function ownedKeyword({ keyword, owner, confidence }) {
  const teach = () => {
    byId("dialog").close();
    location.hash = addressOf({ keyword });
  };
  const button = keywordButton(keyword, owner, owner === "rejected" ? null : confidence, teach);
  button.title = OWNERS[owner];
  return button;
}

function captionOf(card) {
  const place = [card.folder, card.day].filter(Boolean).join(" · ");
  const lines = [card.name, place].filter(Boolean).map((text) => make("div", { className: "name", title: text }, text));
  const caption = make("figcaption", {}, ...lines, ...card.keywords.map(ownedKeyword));
  if (card.error) caption.append(make("div", { className: "failed" }, card.error));
  return caption;
}

// Makes a photo's card. The controls stand between the picture and the caption.
function cardElement(card, ...controls) {
  const picture = make("img", { src: `thumbnail/${card.photo}`, alt: card.name });
  const frame = make("button", { className: "frame", title: "Open larger", onclick: () => showLarge(card) }, picture);
  const caption = captionOf(card);
  // They can be reached in the larger view. Here they would make the Tab key slow.
  for (const button of caption.querySelectorAll("button")) button.tabIndex = -1;
  return make("figure", {}, frame, ...controls, caption);
}

// Shows a dialog, with the buttons at its foot beside one that closes it.
function showDialog(title, content, buttons) {
  const dialog = byId("dialog");
  const close = make("button", { onclick: () => dialog.close(), autofocus: true }, "Close");
  const foot = make("div", { className: "row" }, close, ...buttons);
  dialog.replaceChildren(make("h2", { id: "dialog-title" }, title), ...content, foot);
  if (!dialog.open) dialog.showModal();
  close.focus();
}

function showLarge(card) {
  const showSimilar = () => {
    byId("dialog").close();
    location.hash = addressOf({ like: card.photo });
  };
  const name = make("input", { id: "photo-keyword", required: true });
  const label = make("label", {}, "This shows", name);
  const form = make("form", { className: "row" }, label, make("button", {}, "Teach from this photo"));
  form.onsubmit = (event) => {
    event.preventDefault();
    byId("dialog").close();
    teachFromPhoto(name.value, card.photo);
  };
  const picture = make("img", { src: `large/${card.photo}`, alt: card.name });
  showDialog(card.name, [picture, captionOf(card), form], [make("button", { onclick: showSimilar }, "Similar photos")]);
}
