"""Two programs that run as one, so that each is compiled and cached without the other.

The host does its work on the inputs alone, and then calls its guest, which calls back whenever it
has a question. So the host's tables and buffers last from one answer to the next.
"""

from mcframe.core.compiler.hosting.questions import ask, serve

__all__ = ["ask", "serve"]
