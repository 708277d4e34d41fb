// The views of aia review. It follows cards.js.

const VIEWS = ["overview", "teaching", "found"];
const POLL_MILLISECONDS = 2000;
const PATIENT_MILLISECONDS = 700;

let lesson = null; // The keyword that is being taught, with its phrase and the photos that were skipped.
let questions = []; // Those on the screen. Each has its card, its element, and its answer or null.
let queue = Promise.resolve();

// Runs the user's actions one after another, so that quick keys keep their order.
function inTurn(action) {
  queue = queue.then(action).catch((error) => say(error.message, "failure"));
}

function say(text, kind = "") {
  Object.assign(byId("message"), { textContent: text, className: kind, hidden: text === "" });
}

// If the reply takes a while, the page says what it waits for.
async function ask(action, fields = {}, activity = "Working…") {
  const timer = setTimeout(say, PATIENT_MILLISECONDS, activity);
  let response;
  try {
    response = await fetch(action, { method: "POST", body: JSON.stringify(fields) });
  } catch {
    throw new Error("aia review has ended, so this was not done. Your earlier answers are saved.");
  } finally {
    clearTimeout(timer);
    if (byId("message").textContent === activity) say("");
  }
  const text = await response.text();
  const isJson = response.headers.get("content-type") === "application/json";
  if (!response.ok) throw new Error(isJson ? JSON.parse(text).error : text);
  return JSON.parse(text);
}

function showView(name) {
  for (const view of VIEWS) byId(view).hidden = view !== name;
  byId("owners").hidden = name === "overview";
}

async function showAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  say("");
  if (fields.has("keyword")) {
    lesson = { keyword: fields.get("keyword"), phrase: fields.get("phrase") ?? "", skipped: [] };
    await nextRound();
  } else if (fields.has("search")) {
    byId("query").value = fields.get("search");
    showHits(`Photos of ${fields.get("search")}`, await ask("search", { text: fields.get("search") }));
  } else if (fields.has("like")) {
    showHits("Similar photos", await ask("similar", { photo: Number(fields.get("like")) }));
  } else {
    await showOverview();
  }
}

// The list of keywords

function keywordRow(row) {
  const link = make("a", { href: addressOf({ keyword: row.keyword }) }, make("bdi", {}, row.keyword));
  const name = make("td", {}, link);
  if (row.held_back) name.append(make("small", { className: "quiet" }, `Held back: ${row.held_back}`));
  const answers = row.yes + row.no > 0 ? `${row.yes} yes, ${row.no} no` : "";
  const sure = row.sure === null ? "" : `${Math.round(100 * row.sure)}%`;
  const cells = [row.photos.toLocaleString("en"), sure, String(row.given || ""), answers];
  return make("tr", { onclick: () => link.click() }, name, ...cells.map((text) => make("td", {}, text)));
}

// Keywords that are being taught come first, and then those that were held back.
function importance(row) {
  return 2 * Number(row.yes + row.no > 0) + Number(row.held_back !== "");
}

async function showOverview() {
  const overview = await ask("overview");
  const isScanning = overview.scanned < overview.photos;
  const sentences = [`${counted(overview.photos, "photo")} in ${overview.folder}, with the model ${overview.model}.`];
  if (isScanning) sentences.push(`Your keywords have been read from ${overview.scanned} of them so far.`);
  if (overview.unsaved) sentences.push("The page uses a new model, which is not in that file.");
  if (overview.untrained) sentences.push("Train to bring your latest answers into the model.");
  byId("summary").textContent = sentences.join(" ");
  byId("new-phrase").placeholder = overview.reads_text ? "a small brown dog" : "keywords of the model";
  const rows = overview.keywords.toSorted((one, other) => importance(other) - importance(one) || other.photos - one.photos);
  byId("keywords").replaceChildren(...rows.map(keywordRow));
  showView("overview");
  if (isScanning) setTimeout(refreshOverview, POLL_MILLISECONDS);
}

// New rows would take the keyboard's place in the list away.
function refreshOverview() {
  if (byId("overview").hidden) return;
  if (byId("keywords").contains(document.activeElement)) {
    setTimeout(refreshOverview, POLL_MILLISECONDS);
  } else {
    inTurn(() => byId("overview").hidden || showOverview());
  }
}

// Teaching

function progressOf(round) {
  const answers = `So far ${round.yes} yes and ${round.no} no.`;
  if (!round.may_spread) {
    return `${answers} It goes to no other photo until there is a yes on three days or folders, and a no on three.`;
  }
  const reach = `It would go to ${counted(round.photos, "more photo")}.`;
  const advice = round.settled ? " Your last answers changed little, so more would add little." : "";
  return `${answers} ${reach}${advice}`;
}

function questionOf(card) {
  const question = { card, answer: null };
  const choice = (label, yes) => {
    const onclick = () => inTurn(() => answer([question], yes));
    return make("button", { className: `says-${label.toLowerCase()}`, onclick, tabIndex: -1 }, label);
  };
  question.element = cardElement(card, make("div", { className: "choices" }, choice("Yes", true), choice("No", false)));
  return question;
}

function mark(question, yes) {
  question.answer = yes;
  question.element.classList.toggle("yes", yes === true);
  question.element.classList.toggle("no", yes === false);
  question.element.querySelector(".says-yes").ariaPressed = String(yes === true);
  question.element.querySelector(".says-no").ariaPressed = String(yes === false);
}

function focusOn(question) {
  question?.element.querySelector(".frame").focus();
}

function unanswered() {
  return questions.filter((question) => question.answer === null);
}

// Shows the next questions. The cards in `first` stand before them.
async function nextRound(first = []) {
  const round = await ask("questions", lesson);
  const others = round.cards.filter((card) => !first.some((each) => each.photo === card.photo));
  const cards = [...first, ...others].slice(0, Math.max(first.length, round.cards.length));
  questions = cards.map(questionOf);
  byId("keyword").textContent = round.keyword;
  byId("progress").textContent = progressOf(round);
  byId("questions").replaceChildren(...questions.map((question) => question.element));
  byId("undo").disabled = !round.can_undo;
  showView("teaching");
  focusOn(questions[0]);
}

async function answer(wanted, yes) {
  const chosen = wanted.filter((question) => questions.includes(question));
  if (chosen.length === 0) return;
  const photos = chosen.map((question) => question.card.photo);
  const result = await ask("answer", { keyword: lesson.keyword, [yes ? "yes" : "no"]: photos });
  for (const question of chosen) {
    if (!(question.card.photo in result.errors)) mark(question, yes);
  }
  byId("undo").disabled = !result.can_undo;
  const errors = Object.values(result.errors);
  say(errors.length > 0 ? `Not saved: ${errors.join("; ")}` : "", "failure");
  const open = unanswered();
  if (open.length === 0) {
    await nextRound();
  } else {
    const place = questions.indexOf(chosen.at(-1));
    focusOn(open.find((question) => questions.indexOf(question) > place) ?? open[0]);
  }
}

async function skipRest() {
  lesson.skipped.push(...unanswered().map((question) => question.card.photo));
  say("");
  await nextRound();
}

async function undo() {
  const undone = await ask("undo");
  const photos = undone.cards.map((card) => card.photo);
  const shown = questions.filter((question) => photos.includes(question.card.photo));
  const isSameKeyword = undone.keyword === byId("keyword").textContent;
  if (isSameKeyword && shown.length === photos.length) {
    for (const question of shown) mark(question, null);
    byId("undo").disabled = !undone.can_undo;
    focusOn(shown[0]);
  } else if (isSameKeyword) {
    await nextRound(undone.cards);
  }
  say(`Took back ${counted(photos.length, "answer")} about ${undone.keyword}.`);
}

function teachFromPhoto(keyword, photo) {
  inTurn(async () => {
    const { errors } = await ask("answer", { keyword, yes: [photo] });
    if (photo in errors) throw new Error(`Not saved: ${errors[photo]}`);
    history.pushState(null, "", addressOf({ keyword }));
    await showAddress();
  });
}

function focused() {
  return questions.find((question) => question.element.contains(document.activeElement)) ?? unanswered()[0];
}

function moveFocus(steps) {
  focusOn(questions[questions.indexOf(focused()) + steps]);
}

function columnCount() {
  return getComputedStyle(byId("questions")).gridTemplateColumns.split(" ").length;
}

const KEYS = {
  y: () => answer([focused()], true),
  n: () => answer([focused()], false),
  Y: () => answer(unanswered(), true),
  N: () => answer(unanswered(), false),
  s: skipRest,
  u: undo,
  ArrowLeft: () => moveFocus(-1),
  ArrowRight: () => moveFocus(1),
  ArrowUp: () => moveFocus(-columnCount()),
  ArrowDown: () => moveFocus(columnCount()),
};

function onKey(event) {
  const isForUs = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input"));
  if (!isForUs || byId("dialog").open) return;
  // Caps Lock must not answer a whole screen, nor a key that is held down answer unseen photos.
  const isLetter = event.key.length === 1;
  const key = isLetter && !event.shiftKey ? event.key.toLowerCase() : event.key;
  if (key === "/") {
    event.preventDefault();
    byId("query").focus();
  } else if (!byId("teaching").hidden && Object.hasOwn(KEYS, key) && !(isLetter && event.repeat)) {
    event.preventDefault();
    const screen = questions;
    inTurn(() => (screen === questions || key === "u" ? KEYS[key]() : null));
  }
}

// Searching, training and writing

function showHits(title, { cards }) {
  byId("found-title").textContent = title;
  byId("hits").replaceChildren(...cards.map((card) => cardElement(card)));
  showView("found");
  byId("hits").querySelector(".frame")?.focus();
}

function dialogButton(label, action) {
  const onclick = () => {
    byId("dialog").close();
    inTurn(action);
  };
  return make("button", { onclick }, label);
}

async function replaceModel() {
  await ask("replace");
  await showAddress();
  say("The model's file is replaced.");
}

async function train() {
  const { report, loss } = await ask("train", {}, "Training…");
  await showAddress();
  const state = loss
    ? `The page now uses this model. It cannot replace the stored one, since ${loss}.`
    : "The page now uses this model. Its file is not changed unless you replace it.";
  const buttons = loss ? [] : [dialogButton("Replace the model's file", replaceModel)];
  showDialog("Trained", [make("pre", {}, report.join("\n")), make("p", {}, state)], buttons);
}

function changesOf(summary) {
  const row = (tag, ...cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, String(cell))));
  const rows = summary.keywords.map(({ keyword, added, removed }) => row("td", keyword, added, removed));
  const table = make("table", {}, row("th", "Keyword", "Added", "Removed"), ...rows);
  const parts = rows.length > 0 ? [make("div", { className: "scrolling", tabIndex: 0 }, table)] : [];
  if (summary.failed > 0) {
    parts.push(make("pre", { className: "failed" }, [`${counted(summary.failed, "file")} failed:`, ...summary.errors].join("\n")));
  }
  return parts;
}

async function write() {
  const summary = await ask("write", {}, "Writing…");
  await showAddress();
  showDialog(`Changed ${counted(summary.sidecars, "sidecar")}`, changesOf(summary), []);
}

async function preview() {
  const summary = await ask("preview", {}, "Working out what would change…");
  const notes = ["Only aia's own keywords change. Yours stay, and no photo is touched."];
  if (summary.untrained) notes.push("The model has not learned your latest answers; train first to use them.");
  const content = [make("p", {}, notes.join(" ")), ...changesOf(summary)];
  const buttons = summary.sidecars > 0 ? [dialogButton("Write", write)] : [];
  showDialog(`This would change ${counted(summary.sidecars, "sidecar")}`, content, buttons);
}

// The start

function goOnSubmit(form, fieldsOf) {
  byId(form).onsubmit = (event) => {
    event.preventDefault();
    history.pushState(null, "", addressOf(fieldsOf()));
    inTurn(showAddress);
  };
}

goOnSubmit("search", () => ({ search: byId("query").value }));
goOnSubmit("new", () => ({ keyword: byId("new-keyword").value, phrase: byId("new-phrase").value }));
const BUTTONS = { "rest-yes": KEYS.Y, "rest-no": KEYS.N, skip: skipRest, undo, train, preview };
for (const [id, action] of Object.entries(BUTTONS)) {
  // The second click of a double one would answer the next screen unseen.
  byId(id).onclick = (event) => event.detail > 1 || inTurn(action);
}
addEventListener("keydown", onKey);
addEventListener("hashchange", () => inTurn(showAddress));
inTurn(showAddress);
