//! Tells the runtime how the training data was read. It asks only for columns that the model reads.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use cb_runtime::reading::{
    self, AfterColumn, Attribute, Choices, Clock, Concepts, Durations, ImageShape, Schema, Source,
};

use super::tables::SideTables;
use crate::config::OneOrMany;
use crate::data::{Format, Mapping, MultiConcept, NO_CONCEPT, WithoutConcept};
use crate::dataset::{Precision, StringTable, Vocabulary};
use crate::features::FeatureGroup;
use crate::models::saved::Reading;
use crate::models::{FeatureSpec, Needs};

const WITHOUT_ITEMS: [&str; 3] = ["bkt", "dkt", "pfa"];

pub fn schema(
    kind: &str,
    reading: &Reading,
    needs: Needs,
    names: &Vocabulary,
    spec: Option<&FeatureSpec>,
    tables: &SideTables,
) -> Result<Schema> {
    let mapping = &reading.columns.clone().unwrap_or_default();
    let features = spec.map_or(&[][..], |spec| &spec.features);
    let reads = |name: &str| features.iter().any(|feature| feature.name == name);
    let reads_time = needs.time
        || reads("user_pause")
        || features.iter().any(|feature| feature.kind.group == FeatureGroup::Forgetting);

    let (mut tags, mut numbers) = tables.attributes();
    tags.extend(own_columns(("location", &mapping.location), &mapping.categorical));
    tags.retain(|Attribute { name, .. }| {
        reads(&format!("user_{name}_seen")) || reads(&format!("accuracy_in_{name}"))
    });
    numbers.extend(own_columns(("week", &mapping.week), &mapping.numeric));
    numbers.retain(|number| reads(&format!("value_of_{}", number.name)));
    let (after, clock) = after_and_clock(mapping, reading.inferred.answer_times == Some(true));
    let reads_after = features.iter().any(|feature| feature.name.starts_with("last_of_"));
    let needs_after = reads_after || (reads_time && matches!(clock, Clock::Answered(Some(_))));

    let image = |width: usize| {
        let is_half = reading.image_precision.unwrap_or_default() == Precision::F16;
        anyhow::Ok(ImageShape { width: width.try_into().context("the image features")?, is_half })
    };
    let q_matrix = tables.q_matrix();
    let reads_items = !WITHOUT_ITEMS.contains(&kind) || !q_matrix.is_empty();
    let numbered = |names: &StringTable| names.iter().map(Into::into).zip(0..).collect();
    // The values of a column that is not read may identify people. Only their ids must stay taken.
    let tag_name = |(name, id): (&str, u32)| {
        let is_read = |tag: &Attribute<_>| name.starts_with(&format!("{}=", tag.name));
        (if tags.iter().any(is_read) { name.into() } else { id.to_string() }, id)
    };
    let vocabulary = reading::Vocabulary([
        numbered(&names.concepts),
        numbered(&names.options),
        if reads_items { numbered(&names.items) } else { BTreeMap::new() },
        names.tags.iter().zip(0..).filter(|_| !tags.is_empty()).map(tag_name).collect(),
    ]);
    let keeps_rows = mapping.without_concept == Some(WithoutConcept::Keep);
    Ok(Schema {
        vocabulary,
        concepts: Concepts {
            separator: mapping.separator.clone().unwrap_or("|".into()),
            joins_numbers: reading.format == Format::Sequences,
            are_shared: reading.multi_concept == MultiConcept::Shared,
            q_matrix,
            fallback: keeps_rows.then(|| NO_CONCEPT.into()),
        },
        has_items: reads_items && (names.items.len() > 0 || mapping.item.is_some()),
        has_quiz: mapping.quiz.is_some() && reads("user_quiz_seen"),
        has_feedback: reads("user_concept_shown"),
        choices: (names.options.len() > 0).then(|| Choices {
            are_read: spec.is_some(),
            are_concepts: names.options == names.concepts,
            nota_last: reading.format == Format::Cleverbirds,
            all_options: mapping.all_options.clone(),
        }),
        clock: reads_time.then_some(clock),
        tags,
        numbers,
        after: if needs_after { after } else { Vec::new() },
        easiness: Default::default(),
        image: spec.and_then(|spec| spec.image_width).map(image).transpose()?,
    })
}

/// The column that has a role of its own, by the name of that role, and the others.
fn own_columns<T>(
    (role, column): (&str, &Option<String>),
    others: &Option<OneOrMany<String>>,
) -> Vec<Attribute<T>> {
    let others = others.iter().flat_map(|names| names.0.iter().cloned());
    let names = column.iter().map(|_| role.to_owned()).chain(others);
    names.map(|name| Attribute { name, source: Source::Row, values: Default::default() }).collect()
}

fn after_and_clock(mapping: &Mapping, are_answer_times: bool) -> (Vec<AfterColumn>, Clock) {
    let Mapping { after, duration, duration_unit, time, answered, .. } = mapping;
    let plain = after.iter().flat_map(|names| names.0.iter().cloned());
    let mut after = Vec::from_iter(plain.map(AfterColumn::Plain));
    let durations = duration.as_ref().and(*duration_unit).map(|unit| Durations {
        column: after.len(),
        units_per_second: unit.to_seconds(1.0).recip(),
    });
    let elapsed = time.as_ref().and(answered.clone()).map(AfterColumn::Elapsed);
    after.extend(duration.clone().map(AfterColumn::Duration).or(elapsed));
    let is_answered = are_answer_times || (time.is_none() && answered.is_some());
    (after, if is_answered { Clock::Answered(durations) } else { Clock::Shown })
}
