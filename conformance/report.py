"""Tables of what was observed. The run passes if no cell in any of them failed."""

from dataclasses import dataclass, field

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text


@dataclass(frozen=True)
class Cell:
    row: str
    column: str
    held: bool
    seen: str
    detail: str = ""  # shown only on failure


@dataclass
class Table:
    title: str
    cells: list[Cell] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, row: str, column: str, held: bool, seen: object, detail: str = "") -> None:
        self.cells.append(Cell(row, column, held, str(seen), detail))

    @property
    def failures(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.held]

    @property
    def score(self) -> str:
        return f"{self.title}: {len(self.cells) - len(self.failures)} of {len(self.cells)} hold"

    def show(self, console: Console) -> None:
        texts = {(cell.row, cell.column): _text(cell) for cell in self.cells}
        rows, columns = (dict.fromkeys(names) for names in zip(*texts, strict=True))
        grid = Grid("", *columns, box=box.SIMPLE_HEAD)
        for row in rows:
            grid.add_row(Text(row), *(texts.get((row, column), "-") for column in columns))
        console.print(Text(f"\n{self.score}", "bold"), grid)
        for note in self.notes:
            console.print(Text(f"  {note}"))
        for cell in self.failures:
            failure = f"  FAILED {cell.row} ({cell.column}): {cell.detail or cell.seen}"
            console.print(Text(failure, "red"), soft_wrap=True)


def _text(cell: Cell) -> Text:
    return Text(cell.seen) if cell.held else Text(f"FAILED {cell.seen}", "bold red")
