"""The databases that contestants write to, and cheap copies of them."""

import abc
import json
import os
import pathlib
import shutil
import subprocess
import uuid


class Store(abc.ABC):
    """One database, and a folder for whatever else a contestant keeps."""

    engine: str

    def __init__(self, scratch: pathlib.Path) -> None:
        self.name = f"b{uuid.uuid4().hex[:8]}"
        self.folder = scratch / self.name
        self.folder.mkdir()

    @property
    @abc.abstractmethod
    def url(self) -> str: ...

    def create(self, like: "Store | None") -> None:
        if like:
            shutil.copytree(like.folder, self.folder, dirs_exist_ok=True)
        os.sync()

    def settle(self) -> None:
        """Does the housekeeping that would have happened since a table was loaded."""
        os.sync()

    def drop(self) -> None:
        shutil.rmtree(self.folder)

    def totals(self, table: str) -> tuple[int, int]:
        """The number of rows, and the sum of their amounts in cents."""
        sql = f"SELECT count(*) AS n, CAST(sum(round(amount * 100)) AS bigint) AS cents FROM {table}"
        command = [os.environ["MERGELINE"], "query", sql, "--sink", self.url, "--output", "json"]
        [row] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return row["n"], row["cents"]


class FileStore(Store):
    @property
    def path(self) -> pathlib.Path:
        return self.folder / f"store.{self.engine}"

    @property
    def url(self) -> str:
        return f"{self.engine}:{self.path}"


class Sqlite(FileStore):
    engine = "sqlite"


class DuckDb(FileStore):
    engine = "duckdb"


class Postgres(Store):
    engine = "postgres"

    @property
    def url(self) -> str:
        return os.environ["MERGELINE_TEST_POSTGRES"].replace("/postgres?", f"/{self.name}?")

    def administer(self, sql: str) -> None:
        subprocess.run(["psql", "-qX", os.environ["MERGELINE_TEST_POSTGRES"], "-c", sql], check=True)

    def create(self, like: Store | None) -> None:
        self.administer(f"CREATE DATABASE {self.name} TEMPLATE {like.name if like else 'template1'} STRATEGY file_copy")
        super().create(like)

    def settle(self) -> None:
        subprocess.run(["psql", "-qX", self.url, "-c", "VACUUM ANALYZE"], check=True)

    def drop(self) -> None:
        self.administer(f"DROP DATABASE {self.name} WITH (FORCE)")
        super().drop()


ENGINES: dict[str, type[Store]] = {store.engine: store for store in (Sqlite, DuckDb, Postgres)}
