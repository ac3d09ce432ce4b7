"""Gives each test that takes `guest` every model in $GUESTS, each booted once.

`@pytest.mark.command(NAME)` keeps a test to the models that run this command.
"""

import os

import pytest
from guest import Guest, all_models, boot, commands_of


def pytest_addoption(parser):
    parser.addoption("--keep", action="store_true", help="refresh the traces and sysfs trees in tests/data/guest")
    parser.addoption("--no-boot", action="store_true", help="check what the last boots left")


def pytest_configure(config):
    config.addinivalue_line("markers", "command(name): only for the models that run this command")


def chosen_models():
    models = all_models()
    names = os.environ.get("GUESTS", "").split() or list(models)
    for name in names:
        if name not in models:
            pytest.exit(f"GUESTS: no model '{name}': expected some of {' '.join(models)}", pytest.ExitCode.USAGE_ERROR)
    return [models[name] for name in names]


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        metafunc.parametrize("guest", chosen_models(), indirect=True, scope="session", ids=lambda model: model.name)


def pytest_collection_modifyitems(items):
    def applies(item):
        return all(mark.args[0] in commands_of(item.callspec.params["guest"]) for mark in item.iter_markers("command"))
    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def guest(request):
    if not request.config.getoption("--no-boot"):
        boot(request.param)
    booted = Guest(request.param)
    if request.config.getoption("--keep"):
        booted.keep()
    return booted
