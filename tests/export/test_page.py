"""The HTML export, in headless Chromium."""

import os
import re
import shutil

import pytest
from harness import require, wait_for
from reports import event, sample, stored, verdict, with_name_everywhere

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
         "--window-size=1366,900"]
ENTER, LEFT = "\ue007", "\ue012"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    require(chromium and driver, "chromium and chromedriver are not installed")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options) as one:
        yield one


@pytest.fixture
def load(browser, tmp_path):
    """Opens a page of these reports. A script error or a breach of its policy fails the test."""
    def open_page(*reports):
        stored(tmp_path, *reports).obsctl("export", "-o", tmp_path / "page.html")
        browser.get((tmp_path / "page.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield open_page
    assert browser.get_log("browser") == []


def test_it_opens_on_signatures_with_their_counts_over_time(load, browser):
    loop = [sample(time=f"2026-04-{day:02}T00:00:00Z", signature="aa", pid=day, comm="looper",
                   verdict=verdict("abort", f"Day {day}.")) for day in [1] * 30 + [7, 14]]
    find = load(*loop, sample())
    assert [title.text.split("\n") for title in find(".group .title")] == [
        ["Abort", "32"], ["Use after destroy", "1"]]
    columns = find(".group:first-of-type .histogram .some")
    assert [column.get_attribute("title").split()[0] for column in columns] == ["30", "1", "1"]
    assert find(".summary")[0].text == "Day 14."

    find(".group summary")[0].click()
    assert len(find(".group[open] a")) == 21 and "11 more" in find(".group[open] .note")[0].text
    find(".group summary")[1].send_keys(ENTER)
    wait_for(lambda: "Use after destroy" in browser.execute_script(
        "return document.querySelector('h2').textContent"), "the other incident")
    find("#search")[0].send_keys("looper")
    assert [group.is_displayed() for group in find(".group")] == [True, False]


def test_a_race_of_microseconds_shows_after_minutes_of_history(load):
    find = load(sample())
    assert [name.text.split()[0] for name in find(".lane:not(.ruler) .name")] == [
        "4211", "4230", "4229"]
    [destroy], [call], [fault] = (
        [mark.rect for mark in find(f".mark.{kind}")] for kind in ("cause", "open", "fault"))
    assert destroy["x"] + 50 < call["x"] < fault["x"] - 50
    assert abs(call["x"] + call["width"] - fault["x"]) < 2 and destroy["y"] != call["y"]
    assert find(".aftermath")[0].text == "destroyed 212 µs before the fault"
    assert "172 µs" in [step.text for step in find(".step")]


def test_order_holds_to_the_nanosecond_far_from_the_fault(load):
    report = sample(threads=[])
    report["suspects"][0]["events"] = [event("use", "01.000000001", flags=["open"]),
                                       event("destroy", "01.000000002", 4229)]
    find = load(report)
    assert find(".mark.open")[0].rect["x"] + 50 < find(".mark.cause")[0].rect["x"]


def test_stacks_on_click_and_from_the_keyboard(load, browser):
    find = load(sample())
    assert "batch_done src/batch.c:52" in find(".event")[0].text
    find(".mark.create")[0].click()
    assert "model_load src/model.c:88" in find(".event")[0].text
    find(".mark.open")[0].send_keys(ENTER)
    assert "model_run src/model.c:140" in find(".event")[0].text
    browser.switch_to.active_element.send_keys(LEFT)
    assert "batch_done" in find(".event")[0].text and "absl::Mutex::Lock" in find(".event")[1].text


def test_light_and_dark(load, browser):
    def is_dark():
        colour = find("body")[0].value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    find = load(sample())
    for scheme in "dark", "light":
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        assert is_dark() == (scheme == "dark")
    find("#theme")[0].click()
    assert is_dark()


def test_names_stay_text_and_nothing_is_loaded(load, browser):
    name = "</script><img src=x onerror=alert(1)>\"\n\x1b"
    find = load(with_name_everywhere(name))
    assert find(".summary")[0].text == name[:-2] + "\\x0a\\x1b"
    assert not find("img, link, iframe, [src]") and len(find("script")) == 2
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert find("meta[http-equiv]")[0].get_attribute("content").startswith("default-src 'none'")


@pytest.mark.parametrize("stray", [None, 7, "x", [None, 1, {}], {}])
def test_any_key_may_be_wrong(load, stray):
    kept = {"uuid", "time", "outcome"}
    find = load({key: value if key in kept else stray for key, value in sample().items()})
    assert find("h2")[0].text == "Unknown cause" and find(".evidence")


def test_no_incidents(load):
    assert load()("main")[0].text == "No incident matched."
