import shutil

import pytest

from qmac.sim.teach.lesson import build_lesson, own_example
from tests.sim.teach.lesson.driving import OWN, SEED

# Neither browser may go to the network for purposes of its own.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
}


@pytest.fixture(scope="session")
def lesson(tmp_path_factory):
    file = tmp_path_factory.mktemp("lesson") / "lesson.html"
    file.write_text(build_lesson(SEED, own_example(*OWN)), "utf-8")
    return file.as_uri()


@pytest.fixture(scope="session")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, f"no {names[0]} on PATH: run `make test-lesson`"
    return path


@pytest.fixture(scope="session")
def chromium(playwright):
    browser = playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def firefox(playwright):
    browser = playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program("firefox", "firefox-esr"),
        firefox_user_prefs=FIREFOX_PREFERENCES,
    )
    yield browser
    browser.close()


def opened(browser, lesson):
    """The open lesson. Whatever a test does, it must log nothing and request nothing else."""
    page, complaints, requests = browser.new_page(), [], []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    page.goto(lesson)
    yield page
    page.close()
    assert complaints == []
    assert set(requests) <= {lesson, "data:,"}


@pytest.fixture
def page(chromium, lesson):
    yield from opened(chromium, lesson)


@pytest.fixture(params=["chromium", "firefox"])
def any_page(request, lesson):
    yield from opened(request.getfixturevalue(request.param), lesson)
