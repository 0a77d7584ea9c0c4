from tests.docs.manual import example, shell, swapped
from tests.notify.test_notify import hook  # noqa: F401


def test_a_test_message(hook, tmp_path):  # noqa: F811
    urls = {"mailtos://me:password@example.com": hook.url, "ntfys://ntfy.example.com/lab": f"{hook.url}/2"}
    shell(swapped(example("docs/overnight.md", "LABAGENT_NOTIFY="), urls | {"pip install": ": pip install"}), tmp_path)
    assert len(hook.messages) == 2
