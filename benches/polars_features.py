"""The features of docs/features.md in Polars: polars_features.py DATA_FOLDER OUT_FOLDER

It is the baseline that full_size.py times. It omits the three abilities and `rasch_prediction`,
whose recursion Polars has no expression for, so it does a little less than cb.
"""

import sys
from pathlib import Path

import polars as pl
from blake3 import blake3
from polars import Expr, col

NOTA = 4
SMOOTHING = 10
LEARNERS_PER_BATCH = 2000
RATES = {"fast": 0.3, "medium": 0.1, "slow": 0.03}
TAGS = ["location", "genus", "family"]
GROUP_KEYS = {
    "all": ["one"],
    "concept": ["c"],
    "attempt": ["c", "attempt"],
    "pattern": ["c", "pattern"],
    "item": ["item"],
} | {tag: [tag] for tag in TAGS}


def logit(p: Expr) -> Expr:
    p = p.clip(1e-4, 1 - 1e-4)
    return (p / (1 - p)).log()


def count_before(*group: str) -> Expr:
    return pl.int_range(pl.len(), dtype=pl.Int32).over(*group)


def sum_before(value: str, *group: str) -> Expr:
    return col(value).cum_sum().over(*group) - col(value)


def moving_average(value: str, rate: float, group: str) -> Expr:
    return col(value).shift(1, fill_value=0).ewm_mean(alpha=rate, adjust=False).over(group)


def folds_of(learners: list[int]) -> dict[int, int]:
    """Five folds of equal size, in the order of the learners' hashes."""

    def hashed(learner: int) -> int:
        digest = blake3(bytes(8) + b"fold\0" + str(learner).encode()).digest()
        return int.from_bytes(digest[:8], "little")

    starts = [fold * len(learners) // 5 for fold in range(1, 5)]
    ranked = enumerate(sorted(learners, key=hashed))
    return {learner: sum(start <= rank for start in starts) for rank, learner in ranked}


def load(folder: Path, split: str) -> pl.DataFrame:
    """A split's rows in order, with integer ids and what both passes over them need."""
    taxa = pl.read_csv(folder / "taxonomy.csv").select(
        code="SPECIES_CODE",
        genus=col("SCI_NAME").str.split(" ").list.first().rank("dense"),
        family=col("FAMILY").rank("dense"),
    )
    species = pl.Enum(taxa["code"])
    taxa = taxa.select("genus", "family", c=col("code").cast(species).to_physical().cast(pl.Int32))

    def number(code: Expr) -> Expr:
        return code.cast(species).to_physical().cast(pl.Int32)

    rows = (
        pl.scan_parquet(folder / "participant_data" / f"{split}.parquet")
        .select(
            *[number(col("choices").list.get(at)).alias(f"o{at}") for at in range(NOTA)],
            "week",
            o4=pl.lit(-1, pl.Int32),
            u=col("user_id").cast(pl.Int32),
            position=col("user_interact_count").cast(pl.Int32),
            c=number(col("species_code")),
            item="asset_id",
            quiz="quiz_id",
            location=col("hex3").cast(pl.Categorical),
            y=col("correct").cast(pl.Int32),
            pick=col("labels").cast(pl.Int8),
            one=pl.lit(1, pl.Int8),
        )
        .join(taxa.lazy(), on="c", how="left")
        .sort("u", "position")
        .with_columns(uc=col("u").cast(pl.Int64) * 2**20 + col("c"))
        .with_columns(
            listed=pl.any_horizontal(col(f"o{at}") == col("c") for at in range(NOTA)),
            tries=count_before("uc"),
            **{f"y{lag}": col("y").shift(lag).over("uc") for lag in (1, 2, 3)},
        )
        .with_columns(
            attempt=pl.when(col("tries") < 8)
            .then("tries")
            .otherwise(2 ** col("tries").clip(8, 64).log(2).add(1e-9).floor().cast(pl.Int32)),
            pattern=sum((col(f"y{lag}").fill_null(2) * 3**lag for lag in (1, 2, 3)), pl.lit(0)),
        )
        .collect()
    )
    learners = rows["u"].unique().to_list()
    folds = folds_of(learners) if split == "train" else dict.fromkeys(learners, 5)
    return rows.with_columns(fold=col("u").replace_strict(folds, return_dtype=pl.Int8))


def distractors(rows: pl.LazyFrame) -> pl.LazyFrame:
    def option(at: int) -> pl.LazyFrame:
        wrong = col("listed") if at == NOTA else col(f"o{at}") != col("c")
        picked = (col("pick") == at).cast(pl.Int32)
        return rows.filter(wrong).select("u", "position", "c", "uc", "fold", o=f"o{at}", y=picked)

    return pl.concat(option(at) for at in range(NOTA + 1))


def out_of_fold_counts(rows: pl.LazyFrame, keys: list[str], name: str) -> pl.DataFrame:
    """Out-of-fold counts for each key. Fold 5 is for held-out rows, and counts all folds."""
    own = rows.group_by(*keys, "fold").agg(n=pl.len().cast(pl.Int32), hits=col("y").sum())
    total = own.group_by(keys).agg(all_n=col("n").sum(), all_hits=col("hits").sum())
    fewest = 2 if name == "item" else 0
    folds = pl.LazyFrame({"fold": range(6)}, {"fold": pl.Int8})
    return (
        total.filter(col("all_n") >= fewest)
        .join(folds, how="cross")
        .join(own, on=[*keys, "fold"], how="left")
        .select(
            *keys,
            "fold",
            (col("all_n") - col("n").fill_null(0)).alias(f"{name}_n"),
            (col("all_hits") - col("hits").fill_null(0)).alias(f"{name}_hits"),
        )
        .filter(col(f"{name}_n") >= fewest)
        .collect()
    )


def rate(name: str, prior: Expr, weight: int = SMOOTHING) -> Expr:
    hits, count = col(f"{name}_hits").fill_null(0), col(f"{name}_n").fill_null(0)
    return (hits + prior * weight) / (count + weight)


def history_features(name: str, group: str) -> dict[str, Expr]:
    count, hits = count_before(group), sum_before("y", group)
    return {
        f"{name}_seen": count.log1p(),
        f"{name}_right": hits.log1p(),
        f"{name}_wrong": (count - hits).log1p(),
        f"{name}_streak": col(f"streak_{group}").shift(1, fill_value=0).over(group),
        **{f"{name}_back_{n}": col("sign").shift(n, fill_value=0).over(group) for n in (1, 2, 3)},
        **{f"{name}_trend_{speed}": moving_average("sign", r, group) for speed, r in RATES.items()},
    }


def option_features(rows: pl.LazyFrame, pulls: pl.DataFrame) -> pl.LazyFrame:
    shown = distractors(rows).sort("u", "position")
    shown = shown.with_columns(picks=sum_before("y", "uc", "o"), showings=count_before("uc", "o"))
    picked = shown.filter(col("y") == 1).select(
        "u", "position", c="o", o="c", back=col("picks") + 1
    )
    known = rows.filter(col("y") == 1).group_by("u", o="c").agg(since=col("position").min())
    pull = rate("pull", (1 - col("concept_rate")) / NOTA)
    return (
        shown.join_asof(picked, on="position", by=["u", "c", "o"], check_sortedness=False)
        .join(known, on=["u", "o"], how="left")
        .join(pulls.lazy(), on=["c", "o", "fold"], how="left")
        .join(rows.select("u", "position", "concept_rate"), on=["u", "position"])
        .group_by("u", "position")
        .agg(
            user_confusions=col("picks").sum().log1p(),
            user_confusion_rate=(col("picks") / (col("showings") + 1)).max(),
            user_reverse_confusions=col("back").sum().log1p(),
            user_distractors_known=(col("since") < col("position")).sum(),
            distractor_pull=logit(pull.sum()),
            distractor_pull_max=logit(pull.max()),
        )
    )


def features(learners: pl.DataFrame, target_stats: dict[str, pl.DataFrame]) -> pl.DataFrame:
    rows = learners.lazy()
    for name, keys in GROUP_KEYS.items():
        table = target_stats[name].lazy()
        rows = rows.join(table, on=[*keys, "fold"], how="left", maintain_order="left")
    first = (
        target_stats["attempt"]
        .filter(attempt=0)
        .select("c", "fold", first_n="attempt_n", first_hits="attempt_hits")
    )
    total = target_stats["all"].filter(fold=5).row(0, named=True)
    overall = pl.lit((total["all_hits"] + 1) / (total["all_n"] + 2))

    def size(name: str) -> Expr:
        return col(f"{name}_n").fill_null(0) * (pl.lit(total["all_n"]) / col("all_n"))

    rows = (
        rows.join(first.lazy(), on=["c", "fold"], how="left", maintain_order="left")
        .with_columns(
            sign=(2 * col("y") - 1).cast(pl.Float32),
            usual=(sum_before("y", "u") + 1) / (col("position") + 2),
            is_first=(col("tries") == 0).cast(pl.Int32),
            first_y=(col("tries") == 0) * col("y"),
            run=col("uc").rle_id(),
            concept_rate=rate("concept", overall),
            **{
                f"spell_{group}": (col("y") != col("y").shift(1, fill_value=2))
                .cum_sum()
                .over(group)
                for group in ("u", "uc")
            },
        )
        .with_columns(
            surprise=col("y") - rate("pattern", col("concept_rate")),
            run_n=count_before("run"),
            run_hits=sum_before("y", "run"),
            **{
                f"streak_{group}": col("sign")
                * (count_before(group, f"spell_{group}") + 1).clip(0, 32)
                for group in ("u", "uc")
            },
        )
        .collect()
        .lazy()
    )

    def accuracy(hits: Expr, count: Expr) -> Expr:
        return logit((hits + 2 * col("usual")) / (count + 2))

    def earlier_run(total: Expr) -> Expr:
        at_start = (
            pl.when(col("position") == 0).then(0).when(col("run_n") == 0).then(total.shift(1))
        )
        return at_start.forward_fill()

    prior = col("concept_rate")
    parts = {"item": "item", "quiz": "quiz", "listing": "listed"} | {tag: tag for tag in TAGS}
    earlier_length = earlier_run(col("run_n") + 1)
    described = rows.select(
        "u",
        "position",
        options=pl.lit(NOTA + 1),
        concept_listed="listed",
        value_of_week="week",
        **history_features("user", "u"),
        **history_features("user_concept", "uc"),
        user_accuracy=logit(col("usual")),
        user_concepts=sum_before("is_first", "u").log1p(),
        user_first_sight_accuracy=accuracy(sum_before("first_y", "u"), sum_before("is_first", "u")),
        user_concept_accuracy=accuracy(sum_before("y", "uc"), col("tries")),
        user_concept_first=col("sign").first().over("uc") * (1 - col("is_first")),
        user_concept_gap=col("position").diff().over("uc").fill_null(0).log1p(),
        run_length=col("run_n").log1p(),
        run_wrong=(col("run_n") - col("run_hits")).log1p(),
        earlier_run_length=earlier_length.log1p(),
        earlier_run_accuracy=accuracy(earlier_run(col("run_hits") + col("y")), earlier_length),
        **{f"user_{part}_seen": count_before("u", key).log1p() for part, key in parts.items()},
        **{
            f"user_{part}_accuracy": accuracy(sum_before("y", "u", key), count_before("u", key))
            for part, key in parts.items()
        },
        concept_share=((size("concept") + 1) / (total["all_n"] + 1)).log(),
        concept_accuracy=logit(prior),
        concept_first_sight_accuracy=logit(rate("first", prior)),
        concept_tries=((size("concept") + 1) / (size("first") + 1)).log(),
        item_seen=size("item").log1p(),
        item_accuracy=logit(rate("item", prior)),
        **{f"accuracy_in_{tag}": logit(rate(tag, overall)) for tag in TAGS},
        others_at_attempt=logit(rate("attempt", prior)),
        others_after_pattern=logit(rate("pattern", prior)),
        **{f"surprise_{speed}": moving_average("surprise", r, "u") for speed, r in RATES.items()},
    )
    options = option_features(rows, target_stats["pull"])
    joined = described.join(options, on=["u", "position"], how="left", maintain_order="left")
    return joined.drop("u", "position").cast(pl.Float32).collect()


def main(folder: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    target_stats: dict[str, pl.DataFrame] = {}
    for split in ("train", "val", "test"):
        rows = load(folder, split)
        if split == "train":
            target_stats = {
                name: out_of_fold_counts(rows.lazy(), keys, name)
                for name, keys in GROUP_KEYS.items()
            }
            target_stats["pull"] = out_of_fold_counts(distractors(rows.lazy()), ["c", "o"], "pull")
        # In batches of learners, since all the columns of all the rows would not fit in memory.
        batches = rows.with_columns(batch=col("u").rle_id() // LEARNERS_PER_BATCH)
        for index, learners in enumerate(batches.partition_by("batch")):
            features(learners, target_stats).write_ipc(out / f"{split}-{index}.arrow")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
