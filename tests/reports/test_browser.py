"""The HTML report in a headless browser. Expected counts come from the JSON of the same run.

The browser is Chromium, or Firefox if DLLAUDIT_TEST_BROWSER is `firefox`.
"""

import json
import os
import random
import re
from collections import Counter
from contextlib import chdir
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support import environments, forge, index, table_pairs
from tests.support.browser import chromium, counts, firefox, open_largest_list, opened
from tests.support.cli import AUDITS, PLUGIN, SAMPLES, V1, manifest, run, write
from tests.support.toolchain import llvm_exports

pytestmark = [pytest.mark.toolchain, pytest.mark.usefixtures("here")]

IN_FIREFOX = os.environ.get("DLLAUDIT_TEST_BROWSER") == "firefox"
chromium_only = pytest.mark.skipif(
    IN_FIREFOX, reason="needs paper, dark mode or scripts turned off"
)
PHONE = {"width": 390, "height": 800}
# A4 without its margins.
PAPER = {"width": 688, "height": 1000}
POINTS_PER_PIXEL = 0.75
WORDS = ["Mesh", "Point", "Camera", "Shader"]
CONSUMERS = ["a.dll", "b.dll", "c.dll"]
# Twelve long parameters that all change, and then one more.
LONG_OLD = "?wide@@YAX" + "".join(f"UOldParameterType{n}@@" for n in range(12)) + "@Z"
LONG_NEW = LONG_OLD.replace("Old", "New").removesuffix("@Z") + "UAdded@@@Z"


def name(number, parameter="H"):
    return f"?f{number}@{WORDS[number % 4]}@@YAX{parameter}@Z"


def new_name(number):
    """Of every five, one goes, one changes its parameter and one gains another."""
    return [None, name(number, "I"), name(number, "HN"), name(number), name(number)][number % 5]


def report(*arguments, path="report"):
    run(*arguments, "-o", f"{path}.html", "-o", f"{path}.json")
    return Path(f"{path}.html").resolve(), json.loads(Path(f"{path}.json").read_text())


@pytest.fixture(scope="module")
def browser():
    with (firefox if IN_FIREFOX else chromium)() as browser:
        yield browser


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    dlls = {"libcore.dll": range(1200), "io.dll": range(1200, 1500)}
    with chdir(tmp_path_factory.mktemp("browser")):
        for dll, numbers in dlls.items():
            write(f"old/lib/{dll}", forge.dll(list(map(name, numbers))))
            write(f"new/lib/{dll}", forge.dll(list(filter(None, map(new_name, numbers)))))
        for step, consumer in enumerate(CONSUMERS, 2):
            needs = {dll: [name(n) for n in numbers[::step]] for dll, numbers in dlls.items()}
            write(consumer, forge.dll([], needs))
        consumers = [part for consumer in CONSUMERS for part in ("-c", consumer)]
        return {
            "check": report("check", "new/lib", *consumers, path="check"),
            "diff": report("diff", "old/lib", "new/lib", path="diff"),
        }


def choose(page, q="", **choices):
    page.fill("#search", q)
    now = page.evaluate("Object.fromEntries(new FormData(document.forms.tools))")
    for field in ("dll", "consumer", "status", "cause"):
        if (value := choices.get(field) or "") != now[field]:
            page.select_option(f"[name={field}]", value)


def generated_filters(rows, words, count):
    chance = random.Random(14)
    for _ in range(count):
        row = chance.choice(rows)
        choices = {key: row[key] for key in row if key != "text" and chance.random() < 0.4}
        yield " ".join(chance.sample(words, chance.randrange(3))), choices


def matching(rows, q, choices):
    return [
        row
        for row in rows
        if all(word in row["text"].lower() for word in q.lower().split())
        and all(value is None or row[key] == value for key, value in choices.items())
    ]


def diff_rows(data):
    def row(dll, status, cause, *symbols):
        text = " ".join(f"{symbol['name']} {symbol.get('readable')}" for symbol in symbols)
        return {"dll": dll["name"], "status": status, "cause": cause, "text": text}

    rows = []
    for dll in data["dlls"] + data["left_out"]["dlls"]:
        rows += [row(dll, "changed", c["cause"], c["old"], c["new"]) for c in dll["changed"]]
        rows += [row(dll, key, None, one) for key in ("removed", "added") for one in dll[key]]
    return rows


def test_counts_of_a_diff_equal_the_json(browser, reports):
    path, data = reports["diff"]
    rows = diff_rows(data)
    with opened(browser, path) as page:
        for q, choices in generated_filters(rows, [*WORDS, "f1", "f25", "unsigned", "DOUBLE"], 20):
            choose(page, q, **choices)
            assert counts(page).get("symbol", 0) == len(matching(rows, q, choices)), (q, choices)


def test_counts_of_a_check_equal_the_json(browser, reports):
    path, data = reports["check"]
    fields = ("dll", "consumer", "status", "cause")
    rows = [{"text": r["symbol"], **{key: r[key] for key in fields}} for r in data["results"]]
    with opened(browser, path) as page:
        for q, choices in generated_filters(rows, [*WORDS, "f1", "f25"], 20):
            choose(page, q, **choices)
            expected, found = matching(rows, q, choices), counts(page)
            assert found.get("symbol", 0) == len({row["text"] for row in expected}), (q, choices)
            assert found.get("time", found.get("symbol", 0)) == len(expected), (q, choices)


def test_a_long_list_is_drawn_a_page_at_a_time(browser, reports):
    with opened(browser, reports["diff"][0]) as page:
        largest = open_largest_list(page)
        seen = []
        for _ in range(12):
            seen += largest.locator("li .line:first-child").all_text_contents()
            assert largest.locator("li").count() == 25
            largest.get_by_role("button", name="Next").press("Enter")
        assert len(set(seen)) == 300
        largest.get_by_role("button", name="Copy 300 old linker names").click()
        page.wait_for_selector("button:text('Copied')")
        copied = page.evaluate("navigator.clipboard.readText()").split()
        assert set(copied) in [{name(n) for n in range(start, 1500, 5)} for start in (1, 2)]


def test_a_dll_is_found_by_its_name_and_rows_name_it(browser, reports):
    with opened(browser, reports["diff"][0]) as page:
        page.fill("#search", "IO.dll")
        assert counts(page)["symbol"] == 300 * 3 // 5
        page.fill("#search", "io.d")
        assert counts(page)["symbol"] == 300 * 3 // 5
        owners = page.locator(".symbols li:visible .note").all_inner_texts()
        assert {owner.strip() for owner in owners} == {"in io.dll"}


def test_counts_and_examples_follow_a_search_and_folds_come_back(browser, reports):
    folds = "[...document.querySelectorAll('.symbols, details.section')].map((fold) => fold.open)"
    with opened(browser, reports["check"][0]) as page:
        page.locator(".symbols > summary").first.click()
        before = page.evaluate(folds)
        page.fill("#search", "Point::f21(")
        group = page.locator(".group:visible")
        assert re.match(
            r"1 of \d+ symbols: Point::f21$", group.locator("summary").first.text_content()
        )
        assert group.locator("li").count() == 1
        page.fill("#search", "f")
        assert page.evaluate(folds) != before
        page.fill("#search", "")
        assert page.evaluate(folds) == before


def test_a_symbol_is_shown_once_with_who_needs_it(browser, reports):
    with opened(browser, reports["check"][0]) as page:
        for number, who in ((12, "a.dll, b.dll, c.dll"), (6, "a.dll, b.dll"), (21, "b.dll")):
            page.fill("#search", f"::f{number}(")
            assert page.locator(".symbols li:visible .note b").all_inner_texts()[1:] == [who]


def test_added_parameter_is_marked_and_what_is_cut_is_found(browser):
    write("old/a.dll", forge.dll([LONG_OLD, LONG_OLD.replace("wide", "same")]))
    grown = LONG_OLD.replace("wide", "same").removesuffix("@Z") + "UExtra@@@Z"
    write("new/a.dll", forge.dll([LONG_NEW, grown]))
    with opened(browser, report("diff", "old", "new")[0]) as page:
        assert "Added" in "".join(page.locator("li:has-text('wide') ins").all_inner_texts())
        cut = page.locator("li:has-text('same')")
        assert "Extra" in cut.locator("ins").inner_text()
        assert "Type2" not in cut.inner_text()
        page.fill("#search", "same Type2,")
        assert counts(page) == {"symbol": 1}
        assert "Type2" in cut.inner_text()


def test_tables_charts_and_trees_are_searched(browser):
    write("a.dll", forge.dll([f"?f@space{n}@@YAXXZ" for n in range(40)]))
    with opened(browser, report("budget", "a.dll")[0]) as page:
        assert "space39" not in page.inner_text("main")
        page.fill("#search", "space39")
        assert page.locator(".bars tr:visible th").first.inner_text() == "space39"
        page.click("#clear")
        chart = page.locator(".bars").first
        chart.get_by_role("button", name="more").click()
        assert set(chart.locator("th").all_inner_texts()) == {f"space{n}" for n in range(40)}
    with opened(browser, report("deps", PLUGIN, V1, "--tree")[0]) as page:
        page.fill("#search", "geo_core")
        assert "geo_core.dll" in page.inner_text("#binaries td")
        assert "geo_core.dll" in page.inner_text("#tree pre")
        assert page.locator("g:not(.passed-over) text").first.text_content() == "geo_core.dll"


def test_a_member_of_a_layout_is_found(browser):
    path, data = report("diff", SAMPLES / "draw" / "1.0", SAMPLES / "draw" / "1.1")
    assert not any("colour" in finding["message"] for finding in data["findings"])
    with opened(browser, path) as page:
        page.locator(".layout:has-text('colour') summary").click()
        page.fill("#search", "colour")
        assert page.locator(".hit .was:visible").all_inner_texts() == ["int colour"]
        assert page.locator(".group:visible").count() == 1
        page.click("#clear")
        assert page.locator(".hit").count() == 0
        assert page.is_hidden("td:text('colour')")


def test_paths_are_not_searched(browser):
    write("lib/libfoo.dll", forge.dll(["calibrate", "other", "third"]))
    write("lib/bar.dll", forge.dll(["fourth"]))
    with opened(browser, report("exports", "lib")[0]) as page:
        page.fill("#search", "lib")
        assert page.locator("li:visible .line").all_inner_texts() == ["calibrate"]
        assert counts(page) == {"symbol": 1, "line": 1}


def test_a_cell_leads_to_its_failures_during_a_search(browser):
    path, data = report(*AUDITS["matrix"])
    (cell,) = (cell for cell in data["cells"] if not cell["passed"])
    with opened(browser, path) as page:
        page.keyboard.press("/")
        page.keyboard.type("nothing-has-this")
        page.click("td.fail a")
        assert "against v2" in page.inner_text(".target h2")
        assert page.locator(".target li:visible").count() >= len(cell["results"]) > 0
        page.go_back()
        assert page.input_value("#search") == "nothing-has-this"


def test_a_cell_opens_a_list_that_was_folded(browser):
    write("v1/a.dll", forge.dll(["f"]))
    needs = [f"gone{n}" for n in range(24)]
    consumer = write("app.dll", forge.dll([], {"a.dll": needs}))
    with opened(browser, report("matrix", "v1", V1, "-c", consumer)[0]) as page:
        assert page.locator(".symbols li:visible").count() == 0
        page.locator("td.fail a").first.click()
        assert sorted(page.locator(".target .line").all_inner_texts()) == sorted(needs)


def test_the_address_holds_the_view(browser, reports):
    def view(page):
        fields = [field.input_value() for field in page.locator("#tools [name]").all()]
        return fields, page.inner_text("main"), counts(page)

    path, _ = reports["check"]
    with opened(browser, path) as page:
        unfiltered = view(page)
        choose(page, "Mesh:: f1", dll="io.dll", consumer="b.dll")
        filtered, fragment = view(page), "#" + page.url.partition("#")[2]
        page.select_option("[name=status]", "missing")
        assert unfiltered != filtered != view(page)
        page.go_back()
        assert view(page) == filtered
        page.reload()
        page.wait_for_selector("body.live")
        assert view(page) == filtered
        page.click("#clear")
        assert view(page) == unfiltered
    with opened(browser, path, fragment) as page:
        assert view(page) == filtered


def test_links_use_the_keys_of_the_json(browser, reports):
    path, data = reports["check"]
    last = [result for result in data["results"] if result["status"] == "changed"][-1]
    with opened(browser, path, f"#{quote(last['key'])}") as page:
        page.locator(".target .opener").press("Enter")
        assert page.inner_text(".target samp") == last["symbol"]
        page.get_by_role("button", name="Copy needed linker name").press("Enter")
        page.wait_for_selector("button:text-is('Copied needed linker name')")
        assert page.evaluate("navigator.clipboard.readText()") == last["symbol"]
    path, data = report("deps", write("top.dll", forge.dll([], {"gone.dll": ["f"]})))
    with opened(browser, path, "#q=other") as page:
        page.click("#clear")
        page.click(".group:has-text('dll-not-found') .badge")
        assert page.url.endswith(f"#{quote(data['findings'][0]['key'])}")
        assert "gone.dll" in page.inner_text(".target h3")


def test_contents_keep_the_filter(browser, reports):
    with opened(browser, reports["diff"][0], "#q=Mesh") as page:
        page.click("nav a:has-text('Removed')")
        assert page.inner_text(".target h2") == f"Removed {1500 // 20} symbols"


@pytest.mark.parametrize("command", [*AUDITS.values(), ["budget", V1], ["exports", V1]])
def test_a_phone_can_read_it(browser, command):
    with opened(browser, report(*command)[0], viewport=PHONE) as page:
        page.evaluate("for (const fold of document.querySelectorAll('.section')) fold.open = true")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.wait_for_selector(".table td")
        widths = "(cells) => cells.map((cell) => cell.offsetWidth)"
        assert min(page.locator(".table td:visible").evaluate_all(widths)) >= 100
        assert all(width >= 300 for width in page.locator("td.code:visible").evaluate_all(widths))


# With few consumers, the table has a line for each build.
@pytest.mark.parametrize(("count", "consumers"), [(7, 1), (7, 7), (10, 10)])
@chromium_only
def test_paper_has_every_column(browser, count, consumers):
    arguments = [f"some-library-2.{n}.0" for n in range(count)]
    for build in arguments:
        write(f"{build}/a.dll", forge.dll(["f"]))
    for number in range(consumers):
        arguments += ["-c", write(f"app{number}.dll", forge.dll([], {"a.dll": ["f", "g"]}))]
    with opened(browser, report("matrix", *arguments)[0], viewport=PAPER) as page:
        page.emulate_media(media="print")
        # In one step, as the switch to paper draws the rows again.
        edges = page.evaluate(
            "[...document.querySelectorAll('#matrix td.fail')]"
            ".map((cell) => cell.getBoundingClientRect().right)"
        )
        assert len(edges) == count * consumers
        assert 0 < min(edges) <= max(edges) <= PAPER["width"]


@chromium_only
def test_paper_has_whole_failures_and_nothing_that_passes(browser):
    write("a.dll", forge.dll([LONG_NEW, "fine"]))
    needs = [LONG_OLD, "fine", *(f"gone{n}" for n in range(120))]
    path, _ = report("check", "a.dll", "-c", write("app.dll", forge.dll([], {"a.dll": needs})))
    with opened(browser, path, color_scheme="dark") as page:
        red = "parseInt(getComputedStyle(document.body).color.slice(4))"
        assert page.evaluate(red) > 200
        page.click("#passing > summary")
        on_screen = page.inner_text("main")
        assert "fine" in on_screen
        page.emulate_media(media="print")
        page.wait_for_selector("text=gone119")
        printed = page.inner_text("main")
        assert all(f"NewParameterType{n}" in printed for n in range(12))
        assert "fine" not in printed
        assert page.evaluate(red) < 50
        page.emulate_media(media="screen")
        page.wait_for_selector("text=gone119", state="detached")
        assert page.inner_text("main") == on_screen


@chromium_only
def test_without_javascript(browser, reports):
    path, data = reports["check"]
    with opened(browser, path, java_script_enabled=False) as page:
        assert "FAIL" in page.inner_text("h1")
        assert page.is_hidden("#tools")
        text = page.inner_text("main")
        assert all(result["cause"] in text for result in data["results"] if result["cause"])
        page.locator(".symbols > summary").first.click()
        assert page.locator(".symbols li:visible").count() >= 3


def test_hostile_names_stay_text(browser):
    write("old/<i>.dll", forge.dll(forge.HOSTILE_NAMES))
    write("new/<i>.dll", forge.dll(["f"]))
    path, _ = report("diff", "old", "new")
    with opened(browser, path, f"#q={quote('</script><b>')}&dll={quote('<i>.dll')}") as page:
        assert page.inner_text("li:visible .line") == "</script><b>"
        page.click("#clear")
        for opener in page.locator(".opener:visible").all():
            opener.click()
        assert r"\x1b[31mred" in page.inner_text("main")
        assert page.locator(".line b, samp b, i, script").count() == 1


def options(page, field):
    return page.locator(f"[name={field}] option").all_text_contents()[1:]


def test_a_wheel_has_the_findings_of_its_binaries(browser, here):
    table_pairs.unpack("appended")
    binary = Path("heir.dll").read_bytes()
    idle = forge.dll([], {"kit.dll": ["gone"]})
    wheels = {"vision": binary, "audio": binary, "text": idle}
    arguments = []
    for package, contents in wheels.items():
        index.wheel(here, package, "1.0", {f"{package}/_C.pyd": contents})
        arguments += ["-c", *here.glob(f"{package}*.whl")]
    with opened(browser, report("check", "new", *arguments)[0]) as page:
        names = [option.split()[0] for option in options(page, "consumer")]
        assert [name.split("-")[0] for name in names] == sorted(wheels)
        for name in names:
            choose(page, consumer=name)
            is_hit = "virtuals-changed" in page.locator(".badge:visible").all_inner_texts()
            assert is_hit == (not name.startswith("text"))


@pytest.fixture
def shadowed(here):
    """A chain of six binaries, whose last is taken from beside Python."""
    root = environments.installation(here / "env")
    files = {f"base/libs/step_number_{n}.dll": n for n in range(4)}
    for path, n in files.items():
        needs = {f"step_number_{n + 1}.dll": ["f"]} if n < 3 else {"store.dll": ["f", "reserve"]}
        files[path] = forge.dll(["f"], needs)
    files["base/libs/store.dll"] = forge.dll(["f", "reserve"])
    environments.pip_package(root, "base", "2.0", files)
    environments.conda_package(root, "stale", "0.9", {"store.dll": forge.dll(["f"])})
    extension = environments.extension("_quick", {"step_number_0.dll": ["f"]})
    environments.pip_package(root, "quick", "1.0", {"quick/_quick.pyd": extension}, ["base"])
    return report("deps", "quick", "--env", "env", "--tree")[0]


def smallest_text(page, selector):
    """In pixels, after a drawing's scale."""
    return page.locator(f"{selector} :visible").evaluate_all(
        """(nodes) => Math.min(...nodes
            .filter((node) => [...node.childNodes].some((child) => child.data?.trim()))
            .map((node) => parseFloat(getComputedStyle(node).fontSize) * (node.getCTM?.().a ?? 1))
        )"""
    )


@pytest.mark.parametrize("width", [360, 800, 1280])
def test_the_graph_shows_the_loaded_copy_and_the_hidden_one(browser, shadowed, width):
    with opened(browser, shadowed, viewport={"width": width, "height": 800}) as page:
        box = page.locator(".picture :is(g, li).fail:visible")
        text = "".join(box.text_content().split())
        facts = r"Loaded:thecopyin\S*?env\(beside.*ofstale0.9\)Ithides\S*base.libs\(ofbase2.0"
        assert re.search(facts, text)
        place = box.bounding_box()
        assert 0 <= place["x"] <= width - place["width"]
        assert smallest_text(page, ".picture") >= 10.9


@chromium_only
def test_the_graph_is_readable_on_paper(browser, shadowed):
    with opened(browser, shadowed, viewport=PAPER) as page:
        print_preview(page)
        assert smallest_text(page, "main") * POINTS_PER_PIXEL >= 7
        assert page.evaluate("document.documentElement.scrollWidth") == PAPER["width"]
        boxes = page.locator(".picture :is(g, li):visible").all()
        places = [box.bounding_box() for box in boxes]
        assert len(places) >= 6
        assert all(0 <= place["x"] <= PAPER["width"] - place["width"] for place in places)


def print_preview(page):
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")


def write_grown_class(slots):
    """A virtual function is put before all others, which so move."""
    for side, first in (("old", ""), ("new", "virtual void inserted();")):
        methods = "".join(f"virtual void method{n}();" for n in range(slots))
        write(f"{side}/kit.h", f"struct Shape {{ {first}{methods} }}; void draw(Shape*);")
        write(f"{side}/kit.dll", forge.dll(["?draw@@YAXPEAUShape@@@Z"]))


@chromium_only
def test_paper_has_the_whole_summary(browser):
    # So many lists that each is cut to five rows.
    for dll in range(8):
        names = [f"?f{n}@space{n % 13}@@YAXXZ" for n in range(13 * 21)]
        write(f"old/part{dll}.dll", forge.dll(["kept", *names]))
        write(f"new/part{dll}.dll", forge.dll(["kept"]))
    with opened(browser, report("diff", "old", "new")[0], viewport=PAPER) as page:
        print_preview(page)
        assert page.locator("#removed .symbols").first.locator("li").count() < 8
        assert page.locator("#binaries tbody tr:visible").count() == 8


@chromium_only
def test_paper_has_every_changed_slot(browser):
    write_grown_class(40)
    with opened(browser, report("diff", "old", "new")[0], viewport=PAPER) as page:
        assert page.locator(".sides .moved:visible").count() < 40
        print_preview(page)
        assert page.locator(".sides .moved:visible").count() == 40


def test_a_layout_has_its_header_on_a_phone(browser):
    write_grown_class(3)
    with opened(browser, report("diff", "old", "new")[0], viewport=PHONE) as page:
        unit, member = page.locator(".sides th:visible").all()
        assert (unit.inner_text(), member.inner_text()) == ("slot", "member, old above new")
        assert (
            unit.bounding_box()["x"] == page.locator("td.place:visible").first.bounding_box()["x"]
        )


def gap_below_the_bar(page, selector):
    return page.locator(selector).first.evaluate(
        "(node) => node.getBoundingClientRect().top"
        " - document.forms.tools.getBoundingClientRect().bottom"
    )


@pytest.mark.parametrize("width", [720, 840, 960, 1280])
def test_the_bar_does_not_cover_a_linked_row(browser, reports, width):
    path, data = reports["check"]
    key = next(result["key"] for result in data["results"] if result["status"] == "changed")
    with opened(browser, path, f"#{quote(key)}", viewport={"width": width, "height": 500}) as page:
        assert 0 <= gap_below_the_bar(page, "li.target") < 30


def test_next_and_a_search_lead_to_the_start_of_the_results(browser, reports):
    with opened(browser, reports["diff"][0], viewport={"width": 1000, "height": 500}) as page:
        largest = open_largest_list(page)
        largest.get_by_role("button", name="Next").click()
        assert 0 <= gap_below_the_bar(page, ".symbols[open]") < 30
        page.evaluate("scrollBy(0, 900)")
        assert gap_below_the_bar(page, "main") < -900
        page.keyboard.press("/")
        page.keyboard.type("dll")
        assert 0 <= gap_below_the_bar(page, "main") < 100


def test_what_a_reader_has_at_hand_is_found(browser):
    names = ["uv_loop_init", *(f"uv_other{n:03}" for n in range(130)), name(1, "I")]
    write("uv.dll", forge.dll(names))
    write("mesh_viewer.dll", forge.dll([], {"uv.dll": ["uv_loop_init", name(1), 12, 120]}))
    write("tool.dll", forge.dll([], {"uv.dll": ["uv_other000"]}))
    path, _ = report("check", "uv.dll", "-c", "mesh_viewer.dll", "-c", "tool.dll")
    with opened(browser, path) as page:
        heading = page.inner_text(".group.fail:has(.symbols) h3 span")
        searches = {heading: 1, "`int` became": 1, "view": 4, "#12": 1, "#13": 0}
        searches |= {"__imp_uv_loop_init": 1, "__imp__uv_loop_init@4": 1, f"__imp_{name(1)}": 1}
        for text, expected in searches.items():
            page.fill("#search", text)
            assert counts(page).get("symbol", 0) == expected, text
    with opened(browser, report("exports", "uv.dll")[0], "#q=%2312") as page:
        assert page.locator("li:visible .line").all_inner_texts() == [names[11]]


def test_the_menus_count_errors_and_warnings_as_the_json_does(browser):
    write("a.dll", forge.dll(["f"]))
    write("one.dll", forge.dll([], {"a.dll": ["f", "g", "h"]}))
    write("two.dll", forge.dll([], {"a.dll": ["g"]}))
    wish = manifest("late", severity="warning")
    path, data = report("check", "a.dll", "-c", "one.dll", "-c", "two.dll", "-m", wish)
    severities = Counter(each["severity"] for each in data["results"] + data["findings"])
    assert severities == {"error": 3, "warning": 1, None: 1}
    with opened(browser, path) as page:
        assert options(page, "status") == ["missing (3 errors, 1 warning)", "ok (1)"]
        assert options(page, "severity") == ["error (3)", "warning (1)"]
        page.select_option("[name=severity]", "error")
        assert page.locator("li:visible .line").all_inner_texts() == ["g", "h"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_cell_that_only_needs_another_dll_has_its_own_colour(browser, scheme):
    write("v1/a.dll", forge.dll(["f"]))
    write("v1/b.dll", forge.dll(["g"]))
    write("v2/a.dll", forge.dll(["other"]))
    write("v2/b.dll", forge.dll(["g"]))
    write("v3/a.dll", forge.dll(["f"]))
    write("app.dll", forge.dll([], {"a.dll": ["f"], "b.dll": ["g"], "vendor.dll": ["h"]}))
    write("fine.dll", forge.dll([], {"a.dll": ["f"]}))
    path, _ = report("matrix", "v1", "v2", "v3", "-c", "app.dll", "-c", "fine.dll")
    with opened(browser, path, color_scheme=scheme) as page:
        colours = page.locator("#matrix td:not(:first-child)").evaluate_all(
            "(cells) => cells.map((cell) => getComputedStyle(cell).backgroundColor)"
        )
        elsewhere, lost_name, lost_dll, fine, *_ = colours
        assert lost_name == lost_dll
        assert len({elsewhere, lost_name, fine}) == 3


@pytest.mark.wheels
def test_large_diff(browser, torch_lib):
    folders = [torch_lib("2.1.0"), torch_lib("2.5.1")]
    path, data = report("diff", *folders)
    assert path.stat().st_size <= 8_000_000
    old, new = ({name for _, name in llvm_exports(f / "c10.dll")} for f in folders)
    rows = diff_rows(data)
    pairs = sum(row["dll"] == "c10.dll" and row["status"] == "changed" for row in rows)
    with opened(browser, path) as page:
        assert counts(page) == {"symbol": len(rows), "finding": len(data["findings"])}
        open_largest_list(page)
        page.fill("#search", "c10.dll")
        assert counts(page)["symbol"] == len(old ^ new) - pairs
        page.fill("#search", "c10::SymInt")
        assert counts(page)["symbol"] == 1317
        for q, choices in generated_filters(rows, ["at::", "optional", "Tensor", "jit"], 8):
            choose(page, q, **choices)
            assert counts(page).get("symbol", 0) == len(matching(rows, q, choices)), (q, choices)
            assert page.locator(".symbols li:visible").count() <= 200
        for rule in {finding["rule"] for finding in data["findings"]}:
            choose(page, status=rule)
            assert counts(page) == {"finding": sum(f["rule"] == rule for f in data["findings"])}
        follower = [finding for finding in data["findings"] if finding["root"]][-1]
        page.goto(f"{path.as_uri()}#{quote(follower['key'])}")
        assert follower["subject"] in page.inner_text("li.target")
