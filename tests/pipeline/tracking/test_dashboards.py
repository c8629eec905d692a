"""The dashboards and the reports, in a real browser."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from crackecho.learning.search import open_storage, open_study
from crackecho.learning.tuning.driver import Search
from crackecho.pipeline.tracking import stores

TIMEOUT_S = 120
HAS_POINT_COUNT = """count => [...document.querySelectorAll(".js-plotly-plot")].some(
    plot => plot.data?.[0]?.name.includes("mc-se-bih") && plot.data[0].y.length === count)"""
expect.set_options(timeout=1000 * TIMEOUT_S)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that may load only files and what is served on the loopback address."""
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        page.set_default_timeout(1000 * TIMEOUT_S)
        page.route(
            lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"),
            lambda route: route.abort(),
        )
        yield page


@contextmanager
def start_ui(mlflow_port=0):
    """Yield the `crackecho ui` process in the working directory, and its links by title."""
    program = Path(sys.executable).with_name("crackecho")
    command = [program, "ui", "--mlflow-port", str(mlflow_port), "--optuna-port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, dict(process.stdout.readline().split() for _ in range(3))
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)


def assert_curve_grows(page, runs_link, train_tracked):
    def check_plotted_points(epoch):
        if epoch == 2:
            page.goto(runs_link)
            expect(
                page.get_by_role("columnheader", name="depth_rmse_points").first
            ).to_be_attached()
            page.get_by_role("link", name="mc-se-bih-seed-0").first.click()
            expect(page.get_by_text("Running", exact=True)).to_be_visible()
            page.get_by_role("tab", name="Model metrics").click()
            page.get_by_placeholder("Search metric charts").fill("validation_location_rmse_mm")
        if epoch in (2, 4):
            page.clock.fast_forward("01:00")  # past the page's own refresh interval
            page.wait_for_function(HAS_POINT_COUNT, arg=epoch)
            checked_epochs.append(epoch)

    checked_epochs = []
    page.clock.install()
    train_tracked(check_plotted_points)
    assert checked_epochs == [2, 4]


def assert_running_trial_is_shown(page, studies_link):
    def run_step(choices, step, state):
        if step == 2:
            page.goto(studies_link)
            expect(page.get_by_text("quick-mc-se-bih")).to_be_visible()
            page.get_by_text("watched-search").click()
            page.get_by_role("link", name="Trials (List)").click()
            expect(page.get_by_text("Running", exact=True).first).to_be_visible()
        return 1 / step, None

    study = open_study(open_storage(stores.get_optuna_database()), "watched-search", 0, "minimize")
    Search({"width": [8]}, run_step, 2, 1, 0).run(study, 1)
    assert study.best_value == 0.5


def test_ui_shows_live_training_models_and_running_trial(
    project, enter_project, train_tracked, page, one_core
):
    enter_project(project)
    with (
        socket.create_server(("127.0.0.1", 0)) as busy_socket,
        start_ui(busy_port := busy_socket.getsockname()[1]) as (process, links),
    ):
        servers = process.children(recursive=True)
        listening_addresses = {
            connection.laddr.ip
            for server in servers
            for connection in server.net_connections()
            if connection.status == "LISTEN"
        }
        assert_curve_grows(page, links["Runs:"], train_tracked)
        page.goto(links["Models:"])
        row = page.get_by_role("row").filter(has_text="crackecho-quick-noisy")
        expect(row).to_contain_text("champion")
        assert_running_trial_is_shown(page, links["Studies:"])
    assert process.returncode == 0
    assert urlsplit(links["Runs:"]).port != busy_port
    assert listening_addresses == {"127.0.0.1"}
    assert not psutil.wait_procs(servers, timeout=TIMEOUT_S)[1]


def test_server_stops_when_its_parent_is_killed():
    server = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    parent = (
        "import subprocess, sys\n"
        "supervisor = [sys.executable, '-m', 'crackecho.pipeline.tracking.supervisor']\n"
        "process = subprocess.Popen(supervisor + sys.argv[1:], stdin=subprocess.PIPE)\n"
        "process.wait()"
    )
    command = [sys.executable, "-c", parent, sys.executable, "-c", server]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        server_process = psutil.Process(int(process.stdout.readline()))
        process.kill()
    assert not psutil.wait_procs([server_process], timeout=TIMEOUT_S)[1]


def test_report_pages_have_no_broken_link_or_image(finished, page):
    report_directory = finished / "reports/quick"
    pages = sorted(report_directory.rglob("*.html"))
    linked_paths, image_count = set(), 0
    for path in pages:
        page.goto(path.as_uri())
        links = page.evaluate("[...document.links].map(link => link.href.split('#')[0])")
        linked_paths |= set(map(Path.from_uri, links))
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert all(widths), path
        image_count += len(widths)
    assert image_count >= len(pages)
    assert linked_paths >= set(pages)
    assert all(path.is_file() for path in linked_paths)


def test_diagnosis_report_shows_file_name_as_text(crackecho, page, tmp_path):
    beam, name = ["--material", "steel", "--thickness-mm", "8"], "<b>=1.csv"
    crackecho("simulate", *beam, "--crack", "400:25", "--out", name, cwd=tmp_path)
    crackecho("diagnose", name, name, *beam, "--report", "report.html", cwd=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("link", name=name)).to_have_count(2)
    expect(page.locator("svg").get_by_text("defect 1, as S0").first).to_be_visible()
    assert page.locator("b").count() == 0
