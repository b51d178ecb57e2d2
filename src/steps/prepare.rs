//! Reads the source files into splits.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::query_result::ROWS;
use crate::data::{
    self, CONCEPT_NAMES, DESCRIPTIONS, DataSummary, EDGES, GROUPS, PrepareOptions, SOURCE_ROWS,
    SideFiles, SourceFiles, SplitName,
};
use crate::dataset::{ByEntity, Descriptions, Entity};
use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::json;

const SUMMARY: &str = "summary.json";

#[derive(Serialize, Deserialize)]
pub struct Prepare {
    pub files: Vec<(Option<SplitName>, Input)>,
    pub candidates: Option<Input>,
    pub taxonomy: Option<Input>,
    pub side_tables: ByEntity<Option<Input>>,
    pub edges: Option<Input>,
    pub options: PrepareOptions,
}

impl Step for Prepare {
    const KIND: &str = "prepare";
    type Output = (DataSummary, Splits);

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Parallel
    }

    /// Compressed answers grow several times as they are read.
    fn memory(&self) -> u64 {
        let size = |file: &Path| file.metadata().map_or(0, |file| file.len());
        // A folder is a query's result.
        let sizes = self.files.iter().map(|(_, file)| size(file).max(size(&file.join(ROWS))));
        8 * sizes.sum::<u64>()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let files = self.files.iter().map(|(split, file)| (*split, &**file)).collect();
        let source = SourceFiles {
            files,
            candidates: self.candidates.as_deref(),
            taxonomy: self.taxonomy.as_deref(),
            side: SideFiles {
                tables: self.side_tables.map(|_, file| &**file),
                edges: self.edges.as_deref(),
            },
        };
        json::write(&job.out.join(SUMMARY), &data::prepare(&source, &self.options, job.out)?)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok((json::read(&artifact.path(SUMMARY))?, Splits(artifact)))
    }
}

pub struct Splits(Artifact);

impl Splits {
    pub fn get(&self, name: SplitName) -> Input {
        self.0.part(name.name())
    }

    /// Each test row's number in its source file.
    pub fn source_rows(&self) -> Input {
        self.0.part(SOURCE_ROWS)
    }

    /// The test rows' `columns.groups`.
    pub fn groups(&self) -> Input {
        self.0.part(GROUPS)
    }

    /// The folder of the [`Descriptions`].
    pub fn descriptions(&self) -> Input {
        self.0.part(DESCRIPTIONS)
    }

    /// The display names of the concepts.
    pub fn display_names(&self) -> Input {
        self.0.part(&format!("{DESCRIPTIONS}/{}", Descriptions::names_file(Entity::Concept)))
    }

    pub fn texts(&self, entity: Entity) -> Input {
        self.0.part(&format!("{DESCRIPTIONS}/{}", Descriptions::texts_file(entity)))
    }

    /// The concepts that may get a vector.
    pub fn concepts(&self) -> Input {
        self.0.part(CONCEPT_NAMES)
    }

    pub fn edges(&self) -> Input {
        self.0.part(EDGES)
    }

    /// A split's column of items, and its vocabulary.
    pub fn items(&self, name: SplitName) -> (Input, Input) {
        (self.0.part(&format!("{name}/item")), self.0.part(&format!("{name}/vocabulary")))
    }

    /// Identifies the test rows and their outcomes, however their questions are described.
    pub fn test_rows_hash(&self) -> [String; 6] {
        let files = ["learners.text", "learners.ends", "ends", "position", "target", "correct"];
        files.map(|file| self.0.part(&format!("{}/{file}", SplitName::Test)).hash())
    }
}
