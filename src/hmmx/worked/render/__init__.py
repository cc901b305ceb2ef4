"""The formats that a document is written in, one to a file. Each is imported when asked for."""

from dataclasses import dataclass

from hmmx.worked.document import Document
from hmmx.worked.render.text import TextWriter


@dataclass(frozen=True, repr=False)
class Rendered:
    """A result that can be read in each format, and that shows itself in a notebook."""

    document: Document

    def __str__(self) -> str:
        return TextWriter(self.document).write()

    def __repr__(self) -> str:
        return f"<{self.document.title}. {self.document.answer}>"

    def to_markdown(self) -> str:
        from hmmx.worked.render.markdown import MarkdownWriter

        return MarkdownWriter(self.document).write()

    def to_latex(self, standalone: bool = True) -> str:
        """A whole document, or else a part for one that loads amsmath, booktabs and longtable."""
        from hmmx.worked.render.latex import LatexWriter

        return LatexWriter(self.document).write(standalone)

    def to_html(self) -> str:
        """One page that works offline."""
        from hmmx.worked.render.html import HtmlWriter

        return HtmlWriter(self.document).write()

    def _repr_html_(self) -> str:
        from hmmx.worked.render.html import notebook_frame

        return notebook_frame(self.to_html())
