"""What readers do with the report, in Chromium: on a screen, on a phone and on paper."""

import os
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright
from reports import compared, many_classes, trained

QUOTE_END = '"></title></svg><img src=x onerror=hit=1>'
SCRIPT_END = "</script></div><img src=x onerror=hit=1>"
PHONE, A4_WITHIN_MARGINS = 375, 703  # CSS pixels
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
REPORT, CONFUSION = many_classes()


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def opened(report, width=1280, media="screen"):
        (tmp_path / "report.html").write_bytes(report.render())
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield opened
    page.close()
    assert errors == []


def rows(page, table):
    """The text that can be seen in each cell."""
    read = "rows => rows.filter(row => row.offsetHeight).map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.eval_on_selector_all(f"{table} tbody tr", read)


def number(text):
    return int(text.replace(",", ""))


def test_every_class_shows_all_its_errors_and_every_row_adds_up(show):
    page, support = show(REPORT), Counter()
    for (label, _), size in CONFUSION.items():
        support[label] += size
    sizes = (
        "rows => rows.map(row => [...row.querySelectorAll('b')].filter(b => b.checkVisibility()).map(b => b.innerText))"
    )
    for row, errors in zip(rows(page, "#classes"), page.eval_on_selector_all(".errors", sizes), strict=True):
        assert number(row[5]) == number(row[6]) + sum(map(number, errors)) == support[row[0]]
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    shown = {}
    for row in rows(page, "#classes"):
        named = re.findall(r"(\S+) ([\d,]+)(?!\S)", re.sub(".* other classes", "", row[7]))
        shown |= {(row[0], other): number(size) for other, size in [*named, (row[0], row[6])]}
    assert shown == CONFUSION
    heat = rows(page, ".heat")
    assert len(heat) == 30 and any(row[-2] for row in heat)
    for label, *cells, total in heat:
        assert sum(int(cell or 0) for cell in cells) == int(total)
        assert "…" in label or int(total) == support[label]


def test_numbered_classes_sort_as_numbers(show):
    page, numbers = show(REPORT), list(map(str, range(100)))
    assert [row[0] for row in rows(page, "#classes")][:100] == numbers
    page.dblclick("#classes thead th:first-child")
    assert [row[0] for row in rows(page, "#classes")][-100:] == numbers[::-1]
    page.dblclick("#classes thead th:text('Taken for')")
    wrong = [number(row[5]) - number(row[6]) for row in rows(page, "#classes")]
    assert wrong == sorted(wrong, reverse=True)


def test_the_search_finds_every_term_on_the_page_with_its_figures(show):
    page = show(REPORT)
    named, table = set(page.locator(".terms span").all_text_contents()), rows(page, "#scores")
    assert len(named) > 1400 and named <= {row[0] for row in table}
    page.fill("#search", "词语39000")
    assert rows(page, "#scores") == [["词语39000", "39,001", "87", "77", *["0.0001234"] * 5]]
    assert page.inner_text("#absent") == ""
    page.click("#classes .terms span:text-is('词语14285')")
    assert [row[:3] for row in rows(page, "#scores")] == [["词语14285", "14,286", "5"]]


def test_the_search_says_why_a_word_is_absent(show):
    page = show(REPORT)
    reasons = {"的": "stop word", "记者": "given to --stopwords", "词语25000": "rank 25,001"}
    for word, reason in (reasons | {"词语35000": "may be further down"}).items():
        page.fill("#search", word)
        assert reason in page.inner_text("#absent")
    page = show(trained())
    page.fill("#search", "中国银行")
    assert re.search("was not selected.*within it: 银行", page.inner_text("#absent"))
    for query, terms in {"比": ["比赛", "比分"], "sPARK": ["Spark"], "财经": ["银行"], ".*": []}.items():
        page.fill("#search", query)
        assert [row[0] for row in rows(page, "#scores")] == terms


def test_after_back_the_box_and_the_table_agree(show, tmp_path):
    page = show(trained())
    page.locator("#search").press_sequentially("spark")
    (tmp_path / "other.html").write_text("other")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert len(rows(page, "#scores")) == (1 if page.input_value("#search") else 4)


def test_a_mistake_marks_its_terms(show):
    assert show(trained()).locator("blockquote mark").all_inner_texts() == ["银行", "比赛"]


@pytest.mark.parametrize("report", [REPORT, compared(3)], ids=["train", "compare"])
def test_on_a_phone_row_names_stay_in_view(show, report):
    page = show(report, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    scrolled = """panes => panes.filter(pane => pane.scrollWidth > pane.clientWidth).map(pane => {
        pane.scrollLeft = pane.scrollWidth;
        const name = pane.querySelector("tbody th").getBoundingClientRect();
        return [name.left - pane.getBoundingClientRect().left, name.width / pane.clientWidth];
    })"""
    names = page.eval_on_selector_all(".wide, .scroll", scrolled)
    assert names and all(abs(left) <= 2 and share < 0.5 for left, share in names)


@pytest.mark.parametrize("report", [REPORT, compared(3)], ids=["train", "compare"])
def test_on_a4_nothing_is_cut_off(show, report):
    page = show(report, A4_WITHIN_MARGINS, "print")
    cut = """(nodes, width) => nodes.filter(node => node.getBoundingClientRect().right > width + 1
        || node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1)
        .map(node => node.outerHTML)"""
    assert page.eval_on_selector_all("th, td, pre, .wide, .scroll", cut, A4_WITHIN_MARGINS)[:1] == []
    assert len(rows(page, "#classes")) == len(report.manifest["classes"])
    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 25


def test_corpus_text_stays_text(show):
    # Enough classes for their labels to reach a chart.
    report = trained([SCRIPT_END, QUOTE_END, "\x00\ufffe", *"abcdefghijkl"], [SCRIPT_END, QUOTE_END])
    report.manifest.update(notes=[SCRIPT_END, "\udcff"], inputs=[{"path": SCRIPT_END}], rejected={SCRIPT_END: 1})
    report.manifest["settings"]["label_column"] = SCRIPT_END
    report.manifest["validation"]["curves"][0]["method"] = SCRIPT_END
    report.mistakes[0].update(id=SCRIPT_END, source=QUOTE_END, excerpt=SCRIPT_END)
    page = show(replace(report, command=SCRIPT_END))
    assert page.locator("img, [onerror], [src], [href], script").count() == 1  # the page's own script
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {textContent: 'hit = 1'}))")
    assert not page.evaluate("'hit' in window")  # and the policy stops any other
    assert {SCRIPT_END, QUOTE_END} <= {row[0] for row in rows(page, "#classes")}
    for selector in (".notice", "blockquote", "#scores th", "#command", ".scatter .dots title"):
        assert any(text.startswith(SCRIPT_END) for text in page.locator(selector).all_text_contents()), selector
