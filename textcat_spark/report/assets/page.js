"use strict";

// The script only reads text and moves or hides rows, so nothing from the corpus can become markup.

function enableSearch(box, table, output) {
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const rows = [...table.tBodies[0].rows];
  const texts = rows.map((row) => fold(`${row.cells[1].textContent}\n${row.cells[2].textContent}`));
  const filter = () => {
    const query = fold(box.value.trim());
    rows.forEach((row, i) => (row.hidden = !texts[i].includes(query)));
    const found = rows.filter((row) => !row.hidden).length;
    output.textContent = `${found.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  };
  box.addEventListener("input", filter);
  filter();
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const number = (text) => (text === "–" ? -Number.MAX_VALUE : parseFloat(text.replaceAll(",", "")));
  const compare = heading.matches(".n") ? (a, b) => number(a) - number(b) : collator.compare;
  const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  keyed.sort(([a], [b]) => sign * compare(a, b));
  body.replaceChildren(...keyed.map(([, row]) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.tabIndex = 0;
  heading.addEventListener("click", () => sortBy(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
}

const [box, scores, found] = ["search", "scores", "found"].map((id) => document.getElementById(id));
if (box) enableSearch(box, scores, found);
