"use strict";

// The script only reads text and moves or hides rows, so nothing from the corpus can become markup.

const fold = (text) => text.normalize("NFKC").toLowerCase();
const counted = (number) => number.toLocaleString("en");

// Why the table has no row for exactly this word.
function whyAbsent(word, lists) {
  const rank = lists.ranked.indexOf(word) + 1;
  if (rank) return `“${word}” is selected, at rank ${counted(rank)}. Its scores are in the run's scores table.`;
  if (lists.banned.includes(word)) return `“${word}” is in a list given to --stopwords.`;
  if (lists.stopwords.includes(word)) return `“${word}” is a stop word. --stopwords none keeps it.`;
  const causes = "it scored too low, was too rare or too common for --min-df and --max-df, or never came as one word";
  const reason =
    lists.selected > lists.ranked.length
      ? `is not among the first ${counted(lists.ranked.length)} terms. It may be further down the vocabulary table; if not,`
      : "was not selected:";
  const forms = `Terms are in Simplified Chinese${lists.stem ? ", and English ones are stems" : ""}.`;
  const parts = lists.ranked.filter((term) => term.length > 1 && word.includes(term));
  parts.sort((a, b) => b.length - a.length);
  const within = parts.length ? ` Selected terms within it: ${parts.slice(0, 5).join(", ")}.` : "";
  return `“${word}” ${reason} ${causes}. ${forms}${within}`;
}

function enableSearch(box) {
  const [table, found, absent, stored] = ["scores", "found", "absent", "lists"].map((id) => document.getElementById(id));
  const lists = JSON.parse(stored.textContent);
  const rows = [...table.tBodies[0].rows];
  const names = rows.map((row) => [row.cells[0], row.cells[2]].map((cell) => fold(cell.textContent.trim())));
  const filter = () => {
    const query = fold(box.value.trim());
    rows.forEach((row, i) => (row.hidden = !names[i].some((name) => name.includes(query))));
    found.textContent = `${counted(rows.filter((row) => !row.hidden).length)} of ${counted(rows.length)}`;
    const exact = names.findIndex(([term]) => term === query);
    const isClass = names.some(([, label]) => label === query);
    absent.textContent = !query || exact >= 0 || isClass ? "" : whyAbsent(query, lists);
    const pane = table.parentElement;
    pane.scrollTop = exact < 0 ? 0 : rows[exact].offsetTop - table.tHead.offsetHeight;
  };
  box.addEventListener("input", filter);
  addEventListener("pageshow", filter); // also after Back, whatever the browser has put in the box
  document.body.classList.add("searchable");
  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".terms span")) return;
    box.value = target.textContent;
    filter();
    box.scrollIntoView({ block: "center" });
  });
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const number = (text) => (/\d/.test(text) ? parseFloat(text.replaceAll(",", "")) : -Number.MAX_VALUE);
  const key = (cell) => cell.dataset.sort ?? cell.textContent.trim();
  const keyed = [...body.rows].map((row) => [key(row.cells[heading.cellIndex]), row]);
  const numeric = heading.matches(".n") || keyed.every(([text]) => /^-?\d+(\.\d+)?$/.test(text));
  const compare = numeric ? (a, b) => number(a) - number(b) : collator.compare;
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

const box = document.getElementById("search");
if (box) enableSearch(box);
