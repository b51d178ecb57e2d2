//! Writes simulated answers and the simulated taxonomy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, StringArray};

use super::learner::{QUIZ_LENGTH, SimulatedAnswer};
use super::world::World;
use crate::data::io::ParquetWriter;
use crate::data::io::layout::TRUE_PROBABILITIES;
use crate::dataset::NONE_OF_THE_ABOVE;

const BATCH_ROWS: usize = 1 << 16;

struct AnswerRow {
    question: usize,
    learner: usize,
    position: usize,
    answer: SimulatedAnswer,
}

pub struct AnswerWriter<'a> {
    world: &'a World,
    writer: ParquetWriter,
    batch: Vec<AnswerRow>,
}

impl<'a> AnswerWriter<'a> {
    pub fn new(world: &'a World, path: PathBuf) -> Self {
        Self { world, writer: ParquetWriter::new(path, true), batch: Vec::new() }
    }

    pub fn push(
        &mut self,
        question: usize,
        learner: usize,
        position: usize,
        answer: SimulatedAnswer,
    ) -> Result<()> {
        if self.batch.len() == BATCH_ROWS {
            self.flush()?;
        }
        self.batch.push(AnswerRow { question, learner, position, answer });
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.writer.finish()
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let answers = || batch.iter().map(|row| &row.answer);
        let code = |species: usize| self.world.species[species].code.as_str();
        let option = |answer: &SimulatedAnswer, index: usize| {
            answer.listed.get(index).map_or(NONE_OF_THE_ABOVE, |&s| code(s))
        };
        let integers = |value: fn(&AnswerRow) -> usize| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(batch.iter().map(|row| value(row) as i64)))
        };
        let texts = |text: &dyn Fn(&SimulatedAnswer) -> String| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(answers().map(text)))
        };
        let mut choices = ListBuilder::new(StringBuilder::new());
        for answer in answers() {
            choices
                .append_value((0..=answer.listed.len()).map(|index| Some(option(answer, index))));
        }
        let truth = answers().map(|answer| Some(answer.probabilities.map(Some)));

        self.writer.write(vec![
            ("question_id", integers(|row| row.question)),
            ("quiz_id", integers(|row| row.question - row.position % QUIZ_LENGTH)),
            ("asset_id", integers(|row| row.answer.image as usize)),
            ("user_id", integers(|row| row.learner)),
            ("user_interact_count", integers(|row| row.position)),
            ("species_code", texts(&|answer| code(answer.species).into())),
            ("choices", Arc::new(choices.finish())),
            ("user_answer", texts(&|answer| option(answer, answer.pick).into())),
            ("correct", integers(|row| (row.answer.pick == row.answer.key).into())),
            ("labels", integers(|row| row.answer.pick)),
            ("hex3", texts(&|answer| format!("simcell{}", answer.region))),
            ("week", integers(|row| row.answer.week as usize)),
            (
                TRUE_PROBABILITIES,
                Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(truth)),
            ),
        ])
    }
}

/// Writes the columns of eBird's own download that describe a species.
pub fn write_taxonomy(world: &World, path: &Path) -> Result<()> {
    let mut file = csv::Writer::from_path(path)?;
    file.write_record([
        "TAXON_ORDER",
        "CATEGORY",
        "SPECIES_CODE",
        "PRIMARY_COM_NAME",
        "SCI_NAME",
        "FAMILY",
    ])?;
    for (order, species) in world.species.iter().enumerate() {
        file.write_record([
            &order.to_string(),
            "species",
            &species.code,
            &format!("Simulated Bird {order}"),
            &format!("Simulata{} {}", species.genus, species.code),
            &format!("Simulatidae{}", species.family),
        ])?;
    }
    Ok(file.flush()?)
}
