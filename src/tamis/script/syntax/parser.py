"""Reads statements by recursive descent, and expressions by precedence climbing."""

from tamis.script.casts import is_type
from tamis.script.errors import illegal
from tamis.script.numbers import INT, PRIMITIVES
from tamis.script.syntax import nodes
from tamis.script.syntax.cursor import Cursor
from tamis.script.syntax.literals import read_number, read_string
from tamis.script.syntax.nodes import Block, Node, Parameter
from tamis.script.syntax.tokens import Kind

_LOOSEST_FIRST = (
    "||", "&&", "|", "^", "&", "== != === !==", "instanceof", "< <= > >=", "<< >> >>>", "=~ ==~", "+ -", "* / %",
)  # fmt: skip
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LOOSEST_FIRST) for symbol in symbols.split()}
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", ">>>=")
_WORD_CONSTANTS = {"true": True, "false": False, "null": None}


def parse(source: str) -> tuple[list[nodes.Function], Block]:
    """A script's functions, which come first, and its body."""
    parser = _Parser(source)
    functions, statements = [], []
    while parser.sees_declaration() and parser.sees("(", ahead=parser.type_length() + 1):
        functions.append(parser.function())
    while parser.peek().kind is not Kind.END:
        statements.append(parser.statement())
    if not statements:
        raise illegal("cannot generate an empty script", 0)
    return functions, Block(0, statements)


class _Parser(Cursor):
    # Statements

    def function(self) -> nodes.Function:
        at, returns, name = self.peek().at, self.type_name(), self.name()
        self.expect("(")
        return nodes.Function(at, returns, name, self.listed(self._parameter, ")"), self._block())

    def statement(self) -> Node:
        at = self.peek().at
        with self.nested():
            if self.accept("if"):
                return self._if(at)
            if self.accept("while"):
                return nodes.Loop(at, None, self._parenthesised(), None, self._body())
            if self.accept("for"):
                return self._for(at)
            if self.accept("try"):
                return self._try(at)
            statement = self._simple_statement(at)
        if not self.accept(";") and not self.sees("}") and self.peek().kind is not Kind.END:
            raise self.unexpected("one of [{<EOF>, ';'}]")
        return statement

    def _simple_statement(self, at: int) -> Node:
        if self.accept("do"):
            body = self._block()
            self.expect("while")
            return nodes.Loop(at, None, self._parenthesised(), None, body, tests_first=False)
        if self.sees("break", "continue"):
            return nodes.Jump(at, self.take().text)
        if self.accept("return"):
            ends = self.sees(";", "}") or self.peek().kind is Kind.END
            return nodes.Return(at, None if ends else self._expression())
        if self.accept("throw"):
            return nodes.Throw(at, self._expression())
        return self._declaration() if self.sees_declaration() else self._expression()

    def _declaration(self) -> Node:
        at, type_name = self.peek().at, self.type_name()
        variables: list[tuple[Parameter, Node | None]] = []
        while not variables or self.accept(","):
            variable = Parameter(self.peek().at, type_name, self.name())
            variables.append((variable, self._expression() if self.accept("=") else None))
        return nodes.Declaration(at, variables)

    def _block(self) -> Block:
        block = Block(self.peek().at, [])
        self.expect("{")
        while not self.accept("}"):
            block.statements.append(self.statement())
        return block

    def _body(self) -> Block:
        if self.sees("{"):
            return self._block()
        return Block(self.peek().at, [] if self.accept(";") else [self.statement()])

    def _if(self, at: int) -> Node:
        branches = [(self._parenthesised(), self._body())]
        while self.accept("else"):
            if not self.accept("if"):
                return nodes.If(at, branches, self._body())
            branches.append((self._parenthesised(), self._body()))
        return nodes.If(at, branches, None)

    def _for(self, at: int) -> Node:
        self.expect("(")
        if self.sees("in", ahead=1) or (self.sees_declaration() and self.sees(":", ahead=self.type_length() + 1)):
            variable = self._parameter()
            self.take()
            iterable = self._expression()
            self.expect(")")
            return nodes.ForEach(at, variable, iterable, self._body())
        start = None if self.sees(";") else self._declaration() if self.sees_declaration() else self._expression()
        self.expect(";")
        condition = None if self.sees(";") else self._expression()
        self.expect(";")
        advance = None if self.sees(")") else self._expression()
        self.expect(")")
        return nodes.Loop(at, start, condition, advance, self._body())

    def _try(self, at: int) -> Node:
        statement = nodes.Try(at, self._block(), [])
        while not statement.handlers or self.sees("catch"):
            self.expect("catch")
            self.expect("(")
            variable = Parameter(self.peek().at, self.type_name(), self.name())
            self.expect(")")
            statement.handlers.append((variable, self._block()))
        return statement

    def _parameter(self) -> Parameter:
        return Parameter(self.peek().at, self.type_name() if self.sees_declaration() else "def", self.name())

    # Expressions

    def _parenthesised(self) -> Node:
        self.expect("(")
        inner = self._expression()
        self.expect(")")
        return inner

    def _expression(self) -> Node:
        with self.nested():
            if self._sees_lambda():
                return self._lambda()
            left, at = self._binary(0), self.peek().at
            if self.accept("?"):
                if_true = self._expression()
                self.expect(":")
                return nodes.Conditional(at, left, if_true, self._expression())
            if self.accept("?:"):
                return nodes.Binary(at, "?:", left, self._expression())
            if self.sees(*_ASSIGNMENTS):
                return nodes.Assignment(at, left, self.take().text[:-1], self._expression())
            return left

    def _binary(self, loosest: int) -> Node:
        left = self._unary()
        while self.sees(*_PRECEDENCE) and _PRECEDENCE[self.peek().text] >= loosest:
            _, symbol, at = self.take()
            if symbol == "instanceof":
                left = nodes.InstanceOf(at, left, self.type_name())
            else:
                left = nodes.Binary(at, symbol, left, self._binary(_PRECEDENCE[symbol] + 1))
        return left

    def _unary(self) -> Node:
        at = self.peek().at
        if self.sees("-") and self.peek(1).kind is Kind.NUMBER:  # so that the least int can be written
            self.take()
            return nodes.Constant(at, read_number(self.take(), sign=-1))
        if self.sees("++", "--", "+", "-", "!", "~"):
            symbol = self.take().text
            with self.nested():
                operand = self._unary()
            if len(symbol) == 2:
                return nodes.Assignment(at, operand, symbol[0], nodes.Constant(at, INT(1)))
            return nodes.Unary(at, symbol, operand)
        if self.sees("(") and is_type(self.peek(1).text) and self.sees(")", ahead=1 + self.type_length(1)):
            _, type_name, _ = self.take(), self.type_name(), self.take()
            with self.nested():
                return nodes.Cast(at, type_name, self._unary())
        return self._suffixed(self._primary())

    def _suffixed(self, node: Node) -> Node:
        while self.sees(".", "?.", "[", "++", "--"):
            _, symbol, at = self.take()
            if symbol == "[":
                node = nodes.Element(at, node, self._expression())
                self.expect("]")
            elif symbol in ("++", "--"):
                return nodes.Assignment(at, node, symbol[0], nodes.Constant(at, INT(1)), gives_old_value=True)
            elif self.sees("(", ahead=1):
                node = nodes.Call(at, node, self.name(), self._arguments(), symbol == "?.")
            else:
                node = nodes.Field(at, node, self.name(), symbol == "?.")
        return node

    def _primary(self) -> Node:
        if self.sees("("):
            return self._parenthesised()
        kind, text, at = self.peek()
        if self.sees("::", ahead=1):
            owner, _, name = self.take(), self.take(), self.take()
            return nodes.Reference(at, owner.text, name.text)
        if self.accept("["):
            return self._collection(at)
        if self.accept("new"):
            return self._creation(at)
        if self.sees(*_WORD_CONSTANTS):
            return nodes.Constant(at, _WORD_CONSTANTS[self.take().text])
        if kind in (Kind.SYMBOL, Kind.END):
            raise self.unexpected("an expression")
        token = self.take()
        if kind is Kind.NAME:
            return nodes.Call(at, None, text, self._arguments()) if self.sees("(") else nodes.Name(at, text)
        if kind is Kind.REGEX:
            source, _, flags = text[1:].rpartition("/")
            return nodes.Regex(at, source, flags)
        return nodes.Constant(at, read_number(token) if kind is Kind.NUMBER else read_string(token))

    def _arguments(self) -> list[Node]:
        self.expect("(")
        return self.listed(self._expression, ")")

    def _collection(self, at: int) -> Node:
        if self.accept(":"):
            self.expect("]")
            return nodes.MapLiteral(at, [])
        items = self.listed(lambda: (self._expression(), self._expression() if self.accept(":") else None), "]")
        entries = [(key, value) for key, value in items if value is not None]
        if not entries:
            return nodes.ListLiteral(at, [element for element, _ in items])
        if len(entries) < len(items):
            raise illegal("each entry of a map needs a key and a value", at)
        return nodes.MapLiteral(at, entries)

    def _creation(self, at: int) -> Node:
        type_name = self.type_name()
        if type_name.endswith("[]"):
            self.expect("{")
            return nodes.NewArray(at, type_name[:-2], [], self.listed(self._expression, "}"))
        lengths = []
        while self.accept("["):
            lengths.append(self._expression())
            self.expect("]")
        if lengths:
            return nodes.NewArray(at, type_name, lengths, [])
        if type_name in PRIMITIVES:
            raise self.unexpected("'['")
        return nodes.Call(at, nodes.Name(at, type_name), "new", self._arguments())

    def _sees_lambda(self) -> bool:
        if not self.sees("("):
            return self.sees("->", ahead=1)
        ahead = 1
        while self.peek(ahead).kind is Kind.NAME or self.sees(",", "[", "]", ahead=ahead):
            ahead += 1
        return self.sees(")", ahead=ahead) and self.sees("->", ahead=ahead + 1)

    def _lambda(self) -> Node:
        at = self.peek().at
        parameters = self.listed(self._parameter, ")") if self.accept("(") else [self._parameter()]
        self.expect("->")
        return nodes.Lambda(at, parameters, self._block() if self.sees("{") else Block(at, [self._expression()]))
