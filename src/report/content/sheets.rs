//! The CSV files, which have every concept, item and option.

use anyhow::Result;

use crate::content::{ConceptSummary, Content, ItemSummary};
use crate::data::escape_formula;
use crate::report::folder::OutputFolder;
use crate::report::spreadsheet::to_csv;

pub fn write(Content { concepts, items, .. }: &Content, out: &OutputFolder) -> Result<()> {
    let sheets: [(_, _, &mut dyn Iterator<Item = Vec<String>>); 4] = [
        (
            "items.csv",
            "item answers accuracy discrimination flag suggested_key key difficulty learners concept name",
            &mut items.iter().map(item_record),
        ),
        (
            "concepts.csv",
            "concept answers learning_rate learning_rate_low learning_rate_high flag accuracy learners name",
            &mut concepts.iter().map(concept_record),
        ),
        (
            "options.csv",
            "item option is_key shown picks share strong_share discrimination flag",
            &mut items.iter().flat_map(option_records),
        ),
        (
            "curves.csv",
            "concept attempt learners accuracy fitted",
            &mut concepts.iter().flat_map(curve_records),
        ),
    ];
    sheets.into_iter().try_for_each(|(file, header, records)| {
        let header = header.split(' ').map(String::from).collect();
        out.write(file, to_csv([header].into_iter().chain(records))?)
    })
}

fn number(value: impl Into<Option<f64>>) -> String {
    value.into().map(|value| format!("{value:.6}")).unwrap_or_default()
}

fn text(text: Option<&String>) -> String {
    escape_formula(text.map_or("", String::as_str))
}

fn item_record(item: &ItemSummary) -> Vec<String> {
    vec![
        escape_formula(&item.id),
        item.answers.to_string(),
        number(item.accuracy),
        number(item.discrimination),
        item.flag.as_ref().map_or("", |flag| flag.name()).into(),
        text(item.suggested_key().map(|option| &option.name)),
        text(item.key().map(|option| &option.name)),
        number(item.difficulty),
        item.learners.to_string(),
        escape_formula(&item.concept),
        text(item.name.as_ref()),
    ]
}

fn concept_record(concept: &ConceptSummary) -> Vec<String> {
    vec![
        escape_formula(&concept.id),
        concept.answers.to_string(),
        number(concept.rate.map(|(rate, _)| rate)),
        number(concept.rate.map(|(_, [low, _])| low)),
        number(concept.rate.map(|(_, [_, high])| high)),
        concept.flag.map_or("", |flag| flag.name()).into(),
        number(concept.accuracy),
        concept.learners.to_string(),
        text(concept.name.as_ref()),
    ]
}

fn option_records(item: &ItemSummary) -> impl Iterator<Item = Vec<String>> {
    item.options.iter().map(|option| {
        vec![
            escape_formula(&item.id),
            escape_formula(&option.name),
            u8::from(option.is_key).to_string(),
            option.shown.to_string(),
            option.picks.to_string(),
            number(option.picks as f64 / option.shown as f64),
            number(option.strong_share),
            number(option.discrimination),
            if option.is_rarely_picked { "rarely_picked" } else { "" }.into(),
        ]
    })
}

fn curve_records(concept: &ConceptSummary) -> impl Iterator<Item = Vec<String>> {
    concept.curve.iter().enumerate().map(|(earlier, point)| {
        vec![
            escape_formula(&concept.id),
            (earlier + 1).to_string(),
            point.learners.to_string(),
            number(point.accuracy),
            number(point.fitted),
        ]
    })
}
