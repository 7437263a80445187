"""The explorer's panes. A live widget may use a style sheet, and with it JupyterLab's theme."""

from bertqa.render import markup
from bertqa.render.markup import escape

_REACH = 6000  # Characters on each side, so that a huge document costs the browser no more than a small one.
# Runs when the highlight appears. scrollIntoView would move the notebook as well as the pane.
_CENTRE = "this.offsetParent.scrollTop = this.offsetTop - 120"
# JupyterLab takes Enter and the arrow keys, to move between cells, unless the focused control says not to.
_KEEP_KEYS = (
    "this.closest('.bertqa-explorer').querySelectorAll('select, button, [tabindex], [type=checkbox]')"
    ".forEach(function (control) { control.dataset.lmSuppressShortcuts = true })"
)

STYLE = f"""<style>
.bertqa-explorer {{ max-width: 1040px; padding: 10px 12px; border: {markup.RULE}; border-radius: 8px; }}
.bertqa-explorer .widget-html-content {{ line-height: 1.5; min-width: 0; overflow-wrap: anywhere; }}
.bertqa-explorer input[type=text], .bertqa-explorer textarea, .bertqa-explorer select,
.bertqa-explorer button {{ border-radius: 5px; }}
.bertqa-explorer textarea {{ min-height: 28px; padding-top: 5px; }}
.bertqa-explorer input, .bertqa-explorer textarea, .bertqa-explorer select {{ font-family: inherit; }}
.bertqa-question, .bertqa-question input[type=text] {{ height: 36px; font-size: 15px; }}
.bertqa-explorer select[size] {{ padding: 2px; border: {markup.RULE}; overflow: auto; }}
.bertqa-explorer select[size] option {{ padding: 4px 6px; border-radius: 3px;
  overflow: hidden; text-overflow: ellipsis; }}
.bertqa-quiet {{ opacity: 0.72; font-size: 0.92em; }}
.bertqa-error {{ padding: 8px 12px; border-left: 3px solid rgb(214,69,91); background: rgba(214,69,91,0.12); }}
.bertqa-page {{ height: 290px; padding: 0 14px; position: relative; overflow-y: auto;
  white-space: pre-wrap; border: {markup.RULE}; border-radius: 5px; }}
.bertqa-page > div {{ padding: 10px 0; }}
.bertqa-page, .bertqa-page mark {{ animation: bertqa-appear 0.25s; }}
@keyframes bertqa-appear {{ from {{ background-color: transparent; }} }}
</style>"""


def page_html(title: str, text: str, span: tuple[int, int] | None) -> str:
    """A document with one span highlighted. `title` is HTML."""
    before, found, after = markup.excerpt(text, *(span or (0, 0)), _REACH)
    mark = f'<mark style="{markup.HIGHLIGHT}" onanimationstart="{_CENTRE}">{found}</mark>' if span else ""
    return (
        f'{markup.note(title, f"{len(text):,} characters")}<div class="bertqa-page" tabindex="0" role="region" '
        f'aria-label="Document" onanimationstart="{_KEEP_KEYS}"><div dir="auto">{before}{mark}{after}</div></div>'
    )


def error_html(message: str) -> str:
    return f'<div class="bertqa-error" role="alert">{escape(markup.clip(message, 1500))}</div>'


def quiet_html(message: str) -> str:
    return f'<div class="bertqa-quiet" role="status">{escape(message)}</div>'
