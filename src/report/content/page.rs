//! What `reports/content.html` shows. Long lists are cut, with what is flagged first.

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use super::findings::{Finding, concept_name, data_sizes, item_name};
use crate::content::{
    ConceptFlag, ConceptSummary, Content, ItemSummary, MAX_ATTEMPTS, OptionSummary,
};
use crate::data::DataSummary;
use crate::report::charts::{
    Chart, ChartAxis, Gallery, Series, SeriesStyle, Ticks, small_curve, xy_chart,
};
use crate::report::folder::OutputFolder;
use crate::report::view::{DetailTable, decimal, separated_count, signed, with_separators};

const MAX_CURVES: usize = 150;
const MAX_ROWS: usize = 100;
const MAX_POINTS: usize = 1000;
/// A point of a curve with fewer learners is not drawn, unless they are most of them.
const MIN_LEARNERS: usize = 10;

#[derive(Serialize)]
pub struct Page {
    title: String,
    simulated: bool,
    data: String,
    findings: Vec<Finding>,
    /// How the data was read.
    messages: Vec<String>,
    max_attempts: usize,
    curves: Listing<Vec<Curve>>,
    keys: Listing<DetailTable>,
    items: Listing<DetailTable>,
    scatter: Vec<Chart>,
    distractors: Listing<DetailTable>,
    confusions: Listing<DetailTable>,
}

/// The first entries of a list.
#[derive(Serialize)]
struct Listing<T> {
    first: T,
    shown: usize,
    total: String,
    is_cut: bool,
}

#[derive(Serialize)]
struct Curve {
    name: String,
    flag: &'static str,
    rate: String,
    size: String,
    svg: String,
}

impl<T> Listing<Vec<T>> {
    fn new<S>(entries: impl IntoIterator<Item = S>, limit: usize, show: impl Fn(S) -> T) -> Self {
        let mut entries = entries.into_iter();
        let first = Vec::from_iter(entries.by_ref().take(limit).map(show));
        let (shown, rest) = (first.len(), entries.count());
        Self { first, shown, total: with_separators(shown + rest), is_cut: rest > 0 }
    }
}

fn table<S, const N: usize>(
    headings: [&str; N],
    entries: impl IntoIterator<Item = S>,
    row: impl Fn(S) -> [String; N],
) -> Listing<DetailTable> {
    let Listing { first: rows, shown, total, is_cut } =
        Listing::new(entries, MAX_ROWS, |entry| row(entry).map(Into::into).into());
    let first =
        DetailTable { headings: headings.map(Into::into).into(), rows, ..DetailTable::default() };
    Listing { first, shown, total, is_cut }
}

impl Page {
    pub fn new(
        title: &str,
        summary: &DataSummary,
        content: &Content,
        out: &OutputFolder,
    ) -> Result<Self> {
        let mut concepts = Vec::from_iter(&content.concepts);
        concepts
            .sort_by_key(|it| (it.flag.map_or(u8::MAX, |flag| flag as u8), Reverse(it.answers)));
        let mut items = Vec::from_iter(&content.items);
        items.sort_by_key(|item| (item.flag.is_none(), Reverse(item.learners)));
        let keys = items.iter().filter_map(|&item| Some((item, item.suggested_key()?)));
        let distractors = items.iter().flat_map(|&item| {
            item.options.iter().filter(|it| it.is_rarely_picked).map(move |option| (item, option))
        });
        let footnote = Vec::from_iter(summary.simulated.then(|| "simulated data".into()));
        Ok(Self {
            title: title.into(),
            simulated: summary.simulated,
            data: data_sizes(summary),
            findings: Finding::all(content),
            messages: summary.messages().collect(),
            max_attempts: MAX_ATTEMPTS,
            curves: Listing::new(concepts, MAX_CURVES, curve),
            keys: table(
                [
                    "Item",
                    "Key",
                    "Strong learners pick",
                    "Their share",
                    "Their share for the key",
                    "Learners",
                ],
                keys,
                key_row,
            ),
            items: table(
                ["Item", "Concept", "Answers", "Right", "Difficulty", "Discrimination", "Flag"],
                items.iter().copied(),
                item_row,
            ),
            scatter: scatter(&items, &mut Gallery::new(out, &footnote))?,
            distractors: table(
                ["Item", "Option", "Times picked", "Times shown"],
                distractors,
                |(item, option)| {
                    let [picks, shown] = [option.picks, option.shown].map(with_separators);
                    [item_name(item).into(), option.name.clone(), picks, shown]
                },
            ),
            confusions: table(
                ["Mistake", "Times picked", "Times shown"],
                &content.confusions,
                |pair| {
                    [
                        pair.description.clone(),
                        with_separators(pair.picks),
                        with_separators(pair.shown),
                    ]
                },
            ),
        })
    }
}

fn percent(share: Option<f64>) -> String {
    share.map_or("–".into(), |share| format!("{:.0}%", 100.0 * share))
}

fn curve(concept: &ConceptSummary) -> Curve {
    let min_learners = MIN_LEARNERS.min(concept.learners.div_ceil(2));
    let points = || concept.curve.iter().take_while(|point| point.learners >= min_learners);
    let observed = Vec::from_iter(points().map(|point| point.accuracy));
    let fitted = Vec::from_iter(points().filter_map(|point| point.fitted));
    let rate = |(rate, [low, high]): (f64, [f64; 2])| {
        format!("rate {} ({} to {})", signed(rate, 2), signed(low, 2), signed(high, 2))
    };
    let answers = separated_count(concept.answers, "answer");
    Curve {
        name: concept_name(concept).into(),
        flag: match concept.flag {
            Some(ConceptFlag::NoLearning) => "no learning",
            Some(ConceptFlag::OverPractised) => "over-practised",
            None => "",
        },
        rate: concept.rate.map_or("too few repeats for a rate".into(), rate),
        size: format!("{answers}, {}", separated_count(concept.learners, "learner")),
        svg: small_curve(&observed, &fitted),
    }
}

fn key_row((item, suggested): (&ItemSummary, &OptionSummary)) -> [String; 6] {
    [
        item_name(item).into(),
        item.key().map_or("varies", |key| &key.name).into(),
        suggested.name.clone(),
        percent(suggested.strong_share),
        percent(item.key().and_then(|key| key.strong_share)),
        with_separators(item.learners),
    ]
}

fn item_row(item: &ItemSummary) -> [String; 7] {
    [
        item_name(item).into(),
        item.concept.clone(),
        with_separators(item.answers),
        percent(Some(item.accuracy)),
        decimal(Some(item.difficulty), 2),
        decimal(item.discrimination, 2),
        item.flag.as_ref().map_or(String::new(), |flag| flag.name().replace('_', " ")),
    ]
}

fn scatter(items: &[&ItemSummary], gallery: &mut Gallery) -> Result<Vec<Chart>> {
    let series = |name, style, is_flagged| {
        let chosen = items.iter().filter(|item| item.flag.is_some() == is_flagged);
        let points = chosen.filter_map(|item| Some((item.difficulty, item.discrimination?)));
        Series::new(name, style, points.take(MAX_POINTS).collect())
    };
    let series = [
        series("not flagged", SeriesStyle::MutedPoints, false),
        series("flagged", SeriesStyle::Points(5), true),
    ];
    if series.iter().all(|series| series.points.is_empty()) {
        return Ok(Vec::new());
    }
    let axes = ["difficulty", "discrimination"].map(|title| ChartAxis::new(title, Ticks::Round));
    let title = match items.len() {
        ..=MAX_POINTS => "Each item".into(),
        _ => format!("The {} most answered items, and those flagged", with_separators(MAX_POINTS)),
    };
    Ok(vec![gallery.add("items", &title, xy_chart(axes, &series))?])
}
