"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const STEP = 120; // cards are made as the reader scrolls, so that their number does not slow the controls
const fold = (text) => text.normalize("NFC").trim().toLowerCase();
const folded = data.vocabulary.map(fold);
let matching = [];
let least = data.confidence;

// Strings among the children become text nodes, never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function choose(word) {
  byId("filter").value = data.vocabulary[word].replace(/[\r\n]/g, " ");
  update();
}

function chip(word, confidence, kind) {
  const element = make("button", { className: `keyword ${kind}`, onclick: () => choose(word) },
    make("bdi", {}, data.vocabulary[word]));
  if (confidence !== undefined) {
    element.append(make("small", {}, confidence.toFixed(2)));
    element.style.setProperty("--share", `${100 * confidence}%`);
  }
  return element;
}

function shade(height, width, edges) {
  const canvas = make("canvas", { height, width, className: "shade" });
  const pixels = new ImageData(width, height), bytes = atob(edges);
  const edge = (n) => (2 * n < bytes.length ? bytes.charCodeAt(2 * n) + 256 * bytes.charCodeAt(2 * n + 1) : width * height);
  for (let n = 0, start = 0; start < width * height; start = edge(n + 1), n += 2) {
    for (let pixel = start, end = edge(n); pixel < end; pixel++) pixels.data[4 * pixel + 3] = 200;
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function card(photo, remark = photo.relevance) {
  const frame = make("div", { className: "frame", title: "Click for the salient region" });
  frame.onclick = () => frame.classList.toggle("flipped");
  if (photo.thumbnail) {
    frame.append(make("img", { src: photo.thumbnail, alt: photo.name }), shade(...photo.shade));
  }
  const given = photo.keywords.filter(([, confidence]) => confidence >= least);
  const verdict = (word) => (photo.truth ? (photo.truth.includes(word) ? "right" : "wrong") : "");
  const missed = (photo.truth ?? []).filter((word) => !given.some(([other]) => other === word));
  const name = (remark === undefined ? "" : `${remark.toFixed(2)} · `) + photo.name.split("/").pop();
  return make("figure", {}, frame, make("figcaption", {},
    make("div", { className: "name", title: photo.name }, name),
    ...given.map(([word, confidence]) => chip(word, confidence, verdict(word))),
    ...missed.map((word) => chip(word, undefined, "missed"))));
}

function showMore() {
  const shown = byId("photos").childElementCount;
  byId("photos").append(...matching.slice(shown, shown + STEP).map((photo) => card(photo)));
  byId("more").hidden = shown + STEP >= matching.length;
}

// For each typed term, the keywords that it stands for: itself if it is one, or else all that contain it.
function terms() {
  const text = fold(byId("filter").value);
  const typed = folded.map((word) => word.replace(/[\r\n]/g, " "));
  const find = (test) => typed.flatMap((word, column) => (test(word) ? [column] : []));
  return (typed.includes(text) ? [text] : text.split(/[;,]/).map(fold)).filter(Boolean).map((term) =>
    find(typed.includes(term) ? (word) => word === term : (word) => word.includes(term)));
}

function update() {
  const wanted = terms();
  const best = (photo, words) => photo.keywords.find(([word, p]) => p >= least && words.includes(word))?.[1];
  matching = data.photos
    .map((photo) => [photo, wanted.reduce((product, words) => product * (best(photo, words) ?? NaN), 1)])
    .filter(([, score]) => score >= 0).sort((a, b) => b[1] - a[1]).map(([photo]) => photo);
  const cut = data.total > data.photos.length ? ` (the page holds no more of ${data.total})` : "";
  byId("count").textContent = `${matching.length} of ${data.photos.length} photos${cut}`;
  byId("least").textContent = least.toFixed(2);
  byId("photos").replaceChildren();
  showMore();
  if (data.table) showMistakes(wanted.flat().length === 1 ? wanted.flat()[0] : -1);
  scrollTo(0, 0);
}

function showMistakes(word) {
  const row = data.table.find(({ column }) => column === word);
  byId("mistakes").hidden = !row;
  for (const other of data.table) other.element.classList.toggle("chosen", other === row);
  if (!row) return;
  byId("wrong-title").textContent = `Most confident without “${row.keyword}”`;
  byId("missed-title").textContent = `Least confident with “${row.keyword}”`;
  for (const kind of ["wrong", "missed"]) {
    byId(kind).replaceChildren(...row[kind].map(([place, confidence]) => card(data.photos[place], confidence)));
  }
}

function showEvaluation() {
  const labels = {
    f1: "F1", e: "E", map: "MAP", bep: "BEP", rp: "RP", rp_plus: "RP+", imap: "iMAP", ibep: "iBEP", n_plus: "N+",
    default_keywords_per_image: "words per image",
  };
  const counts = ["images", "words", "n_plus"];
  const number = (name, value) => value?.toFixed(counts.includes(name) ? 0 : 1) ?? "–";
  byId("evaluation").hidden = byId("legend").hidden = false;
  for (const [name, value] of Object.entries(data.figures)) {
    byId("figures").append(make("div", {},
      make("dt", {}, labels[name] ?? name.replaceAll("_", " ")), make("dd", {}, number(name, value))));
  }
  const headings = {
    keyword: "Keyword", images: "Images", precision: "Precision", recall: "Recall", average_precision: "AP",
  };
  for (const row of data.table) {
    row.element = make("tr", { onclick: () => choose(row.column) }, ...Object.keys(headings).map((name) =>
      make("td", {}, name === "keyword" ? make("button", {}, row.keyword) : number(name, row[name]))));
  }
  let sortedBy;
  function sort(name) {
    if (name === sortedBy) data.table.reverse();
    else data.table.sort((a, b) => (name === "keyword" ? a[name].localeCompare(b[name]) : b[name] - a[name]));
    sortedBy = name;
    byId("rows").replaceChildren(...data.table.map((row) => row.element));
  }
  for (const [name, heading] of Object.entries(headings)) {
    byId("headings").append(make("th", {}, make("button", { title: "Sort", onclick: () => sort(name) }, heading)));
  }
  sort("images");
}

document.title = byId("title").textContent = data.title;
for (const word of data.vocabulary) byId("words").append(make("option", { value: word }));
byId("confidence").value = least;
byId("confidence").oninput = (event) => { least = event.target.valueAsNumber; update(); };
byId("filter").oninput = update;
byId("salient").onchange = (event) => document.body.classList.toggle("salient", event.target.checked);
byId("more").onclick = showMore;
new IntersectionObserver((seen) => seen.at(-1).isIntersecting && showMore(), { rootMargin: "800px" })
  .observe(byId("more"));
if (data.table) showEvaluation();
update();
