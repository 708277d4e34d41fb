// The page of --html. It follows elements.js.

// Cards are made this many at a time as the reader scrolls, so that their number does not slow the controls.
const CARDS_AT_ONCE = 120;
const SHADE_OPACITY = 200; // of 255
const FIGURE_LABELS = {
  f1: "F1",
  e: "E",
  map: "MAP",
  bep: "BEP",
  rp: "RP",
  rp_plus: "RP+",
  imap: "iMAP",
  ibep: "iBEP",
  n_plus: "N+",
  default_keywords_per_image: "words per image",
};
const TABLE_HEADINGS = {
  keyword: "Keyword",
  images: "Images",
  precision: "Precision",
  recall: "Recall",
  average_precision: "AP",
};
const COUNTS = ["images", "words", "n_plus"]; // These figures have no decimals.

const data = JSON.parse(byId("data").textContent);
const typedVocabulary = data.vocabulary.map((keyword) => onOneLine(fold(keyword)));
let matchingPhotos = [];
let leastConfidence = data.confidence;
let sortedBy = null;

// The filter's box cannot hold a line break.
function onOneLine(text) {
  return text.replace(/[\r\n]/g, " ");
}

// Cards

// Returns the keywords that a photo has at the slider's confidence, with the most confident first.
function givenKeywords(photo) {
  const { columns, confidences } = photo.keywords;
  const keywords = columns.map((column, place) => ({ column, confidence: confidences[place] }));
  return keywords.filter((keyword) => keyword.confidence >= leastConfidence);
}

function filterButton(column, kind, confidence) {
  return keywordButton(data.vocabulary[column], kind, confidence, () => filterBy(column));
}

// Returns "right" or "wrong", or nothing if the page does not know the true keywords.
function verdict(photo, column) {
  if (!photo.truth) return "";
  return photo.truth.includes(column) ? "right" : "wrong";
}

function keywordButtons(photo) {
  const given = givenKeywords(photo);
  const buttons = given.map(({ column, confidence }) => filterButton(column, verdict(photo, column), confidence));
  for (const column of photo.truth ?? []) {
    const isGiven = given.some((keyword) => keyword.column === column);
    if (!isGiven) buttons.push(filterButton(column, "missed", null));
  }
  return buttons;
}

// Reads 16-bit numbers, with the low byte first, from base64.
function decodeNumbers(text) {
  const bytes = atob(text);
  const numbers = [];
  for (let place = 0; place < bytes.length; place += 2) {
    numbers.push(bytes.charCodeAt(place) + 256 * bytes.charCodeAt(place + 1));
  }
  return numbers;
}

// Draws the shade over what is not salient. It begins at the first pixel, and ends or begins at each edge.
function shadeCanvas({ height, width, edges }) {
  const bounds = [0, ...decodeNumbers(edges), width * height];
  const pixels = new ImageData(width, height);
  for (let place = 0; place + 1 < bounds.length; place += 2) {
    for (let pixel = bounds[place]; pixel < bounds[place + 1]; pixel++) {
      pixels.data[4 * pixel + 3] = SHADE_OPACITY;
    }
  }
  const canvas = make("canvas", { height, width, className: "shade" });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// Makes a photo's card. If there is a figure, it stands before the name.
function card(photo, figure) {
  const frame = make("div", { className: "frame", title: "Click for the salient region" });
  frame.onclick = () => frame.classList.toggle("flipped");
  if (photo.thumbnail) {
    frame.append(make("img", { src: photo.thumbnail, alt: photo.name }));
    frame.append(shadeCanvas(photo.shade));
  }
  const fileName = photo.name.split("/").pop();
  const label = figure === undefined ? fileName : `${figure.toFixed(2)} · ${fileName}`;
  const name = make("div", { className: "name", title: photo.name }, label);
  const caption = make("figcaption", {}, name, ...keywordButtons(photo));
  return make("figure", {}, frame, caption);
}

function showMoreCards() {
  const start = byId("photos").childElementCount;
  const end = start + CARDS_AT_ONCE;
  const cards = matchingPhotos.slice(start, end).map((photo) => card(photo, photo.relevance));
  byId("photos").append(...cards);
  byId("more").hidden = end >= matchingPhotos.length;
}

// The filter

function filterBy(column) {
  byId("filter").value = onOneLine(data.vocabulary[column]);
  update();
}

// Returns the terms in the filter's box. A keyword that holds a separator is still one term.
function typedTerms() {
  const text = fold(byId("filter").value);
  const terms = typedVocabulary.includes(text) ? [text] : text.split(/[;,]/).map(fold);
  return terms.filter((term) => term !== "");
}

// Returns the columns that a term stands for: its own if it is a keyword, or else all that contain it.
function columnsOf(term) {
  const allColumns = [...typedVocabulary.keys()];
  const exact = allColumns.filter((column) => typedVocabulary[column] === term);
  if (exact.length > 0) return exact;
  return allColumns.filter((column) => typedVocabulary[column].includes(term));
}

// Returns the product of a photo's best confidence for each term, or null if it lacks a term.
function matchScore(photo, columnsByTerm) {
  const { columns, confidences } = photo.keywords;
  let score = 1;
  for (const wanted of columnsByTerm) {
    // The most confident keyword comes first.
    const best = columns.findIndex((column) => wanted.includes(column));
    if (best < 0 || confidences[best] < leastConfidence) return null;
    score *= confidences[best];
  }
  return score;
}

function findPhotos(columnsByTerm) {
  const scored = data.photos.map((photo) => ({ photo, score: matchScore(photo, columnsByTerm) }));
  const matches = scored.filter((match) => match.score !== null);
  matches.sort((first, second) => second.score - first.score);
  return matches.map((match) => match.photo);
}

function update() {
  const columnsByTerm = typedTerms().map(columnsOf);
  matchingPhotos = findPhotos(columnsByTerm);
  const remark = data.total > data.photos.length ? ` (the page holds no more of ${data.total})` : "";
  byId("count").textContent = `${matchingPhotos.length} of ${data.photos.length} photos${remark}`;
  byId("least").textContent = leastConfidence.toFixed(2);
  byId("photos").replaceChildren();
  showMoreCards();
  if (data.table) showMistakes(columnsByTerm.flat());
  scrollTo(0, 0);
}

// The evaluation

// Shows a keyword's worst mistakes, if the filter stands for that keyword alone.
function showMistakes(columns) {
  const chosen = data.table.find((row) => columns.length === 1 && row.column === columns[0]);
  byId("mistakes").hidden = !chosen;
  for (const row of data.table) {
    row.element.classList.toggle("chosen", row === chosen);
  }
  if (!chosen) return;
  const mistakeCard = (mistake) => card(data.photos[mistake.place], mistake.confidence);
  byId("wrong-title").textContent = `Most confident without “${chosen.keyword}”`;
  byId("wrong").replaceChildren(...chosen.wrong.map(mistakeCard));
  byId("missed-title").textContent = `Least confident with “${chosen.keyword}”`;
  byId("missed").replaceChildren(...chosen.missed.map(mistakeCard));
}

function formatFigure(name, value) {
  if (value === null || value === undefined) return "–";
  return value.toFixed(COUNTS.includes(name) ? 0 : 1);
}

function tableRow(row) {
  const element = make("tr", { onclick: () => filterBy(row.column) });
  for (const name of Object.keys(TABLE_HEADINGS)) {
    const content = name === "keyword" ? make("button", {}, row.keyword) : formatFigure(name, row[name]);
    element.append(make("td", {}, content));
  }
  return element;
}

// Sorts keywords by the alphabet, and figures from the highest down. A second click reverses the order.
function sortTable(name) {
  if (name === sortedBy) {
    data.table.reverse();
  } else if (name === "keyword") {
    data.table.sort((first, second) => first.keyword.localeCompare(second.keyword));
  } else {
    data.table.sort((first, second) => second[name] - first[name]);
  }
  sortedBy = name;
  byId("rows").replaceChildren(...data.table.map((row) => row.element));
}

function showEvaluation() {
  byId("evaluation").hidden = false;
  byId("legend").hidden = false;
  for (const [name, value] of Object.entries(data.figures)) {
    const label = make("dt", {}, FIGURE_LABELS[name] ?? name.replaceAll("_", " "));
    const figure = make("dd", {}, formatFigure(name, value));
    byId("figures").append(make("div", {}, label, figure));
  }
  for (const [name, heading] of Object.entries(TABLE_HEADINGS)) {
    const button = make("button", { title: "Sort", onclick: () => sortTable(name) }, heading);
    byId("headings").append(make("th", {}, button));
  }
  for (const row of data.table) {
    row.element = tableRow(row);
  }
  sortTable("images");
}

// The start

function connectControls() {
  byId("filter").oninput = update;
  byId("confidence").value = leastConfidence;
  byId("confidence").oninput = (event) => {
    leastConfidence = event.target.valueAsNumber;
    update();
  };
  byId("salient").onchange = (event) => document.body.classList.toggle("salient", event.target.checked);
  byId("more").onclick = showMoreCards;

  // More cards are made before the reader reaches the button.
  const showMoreIfNear = (entries) => {
    if (entries.at(-1).isIntersecting) showMoreCards();
  };
  const observer = new IntersectionObserver(showMoreIfNear, { rootMargin: "800px" });
  observer.observe(byId("more"));
}

document.title = data.title;
byId("title").textContent = data.title;
for (const keyword of data.vocabulary) {
  byId("words").append(make("option", { value: keyword }));
}
connectControls();
if (data.table) showEvaluation();
update();
