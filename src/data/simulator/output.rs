//! Writes simulated answers and the simulated taxonomy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, StringArray};

use super::learner::{QUIZ_LENGTH, Trial};
use super::world::World;
use crate::data::file::ParquetWriter;
use crate::data::table::TRUTH;
use crate::dataset::NOTA;

const BATCH_ROWS: usize = 1 << 16;

struct Record {
    question: usize,
    learner: usize,
    position: usize,
    trial: Trial,
}

pub struct AnswerFile<'a> {
    world: &'a World,
    writer: ParquetWriter,
    batch: Vec<Record>,
}

impl<'a> AnswerFile<'a> {
    pub fn new(world: &'a World, path: PathBuf) -> Self {
        Self { world, writer: ParquetWriter::new(path, true), batch: Vec::new() }
    }

    pub fn push(
        &mut self,
        question: usize,
        learner: usize,
        position: usize,
        trial: Trial,
    ) -> Result<()> {
        if self.batch.len() == BATCH_ROWS {
            self.flush()?;
        }
        self.batch.push(Record { question, learner, position, trial });
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.writer.finish()
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let trials = || batch.iter().map(|record| &record.trial);
        let code = |species: usize| self.world.species[species].code.as_str();
        let option =
            |trial: &Trial, index: usize| trial.listed.get(index).map_or(NOTA, |&s| code(s));
        let integers = |value: fn(&Record) -> usize| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(batch.iter().map(|record| value(record) as i64)))
        };
        let texts = |text: &dyn Fn(&Trial) -> String| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(trials().map(text)))
        };
        let mut choices = ListBuilder::new(StringBuilder::new());
        for trial in trials() {
            choices.append_value((0..=trial.listed.len()).map(|index| Some(option(trial, index))));
        }
        let truth = trials().map(|trial| Some(trial.probabilities.map(Some)));

        self.writer.write(vec![
            ("question_id", integers(|record| record.question)),
            ("quiz_id", integers(|record| record.question - record.position % QUIZ_LENGTH)),
            ("asset_id", integers(|record| record.trial.photo as usize)),
            ("user_id", integers(|record| record.learner)),
            ("user_interact_count", integers(|record| record.position)),
            ("species_code", texts(&|trial| code(trial.species).into())),
            ("choices", Arc::new(choices.finish())),
            ("user_answer", texts(&|trial| option(trial, trial.pick).into())),
            ("correct", integers(|record| (record.trial.pick == record.trial.key).into())),
            ("labels", integers(|record| record.trial.pick)),
            ("hex3", texts(&|trial| format!("simcell{}", trial.region))),
            ("week", integers(|record| record.trial.week as usize)),
            (TRUTH, Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(truth))),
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
