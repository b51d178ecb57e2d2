//! Features of the question alone, which every context includes.

use super::feature::FeatureGroup;
use super::sink::{AvailableColumns, Sink, put};
use crate::question::Question;

pub fn emit(question: &Question, columns: &AvailableColumns, sink: &mut impl Sink) {
    if columns.layout.width > 0 {
        put!(sink, FeatureGroup::Question; "options" = question.options.len() as f32);
    }
    if columns.layout.options_are_concepts {
        put!(sink, FeatureGroup::Question; "concept_listed" = question.has_concept_option().into());
    }
    for (column, &value) in columns.layout.numbers.iter().zip(question.numbers) {
        put!(sink, FeatureGroup::Question; "value_of_{column}" = value);
    }
}
