import re
import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_settings_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_settings_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python docs/make_settings_page.py"


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")) for page in PAGES}
    assert [(page.name, link) for page, own in links.items() for link in own if not (page.parent / link).exists()] == []
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links[PAGES[0]])
