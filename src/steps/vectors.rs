//! What the steps that store vectors share, and the one that reads them from NPZ files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::SplitName;
use crate::data::vectors::{self, ArrayFiles, Coverage, StoreNames, VectorStores};
use crate::dataset::{Column, Entity, Precision, StringTable};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::json;

const REPORT: &str = "report.json";
const CONCEPTS: &str = "concepts";

/// What gets a vector. It has no answers, so editing one reruns no step on vectors.
#[derive(Serialize, Deserialize)]
pub enum Subjects {
    /// Each split's item column and vocabulary folder.
    Items(BTreeMap<SplitName, (Input, Input)>),
    /// A sorted JSON list. All the splits share one store, since a trace asks about any concept.
    Concepts(Input),
}

impl Subjects {
    pub fn create_stores(&self, precision: Precision, out: &Path) -> Result<VectorStores> {
        match self {
            Self::Items(splits) => {
                let store = |(split, (rows, vocabulary)): (&SplitName, &(Input, Input))| {
                    let names = StringTable::open(&vocabulary.join("items"))?;
                    let rows = Column::open_or_empty(rows)?;
                    Ok(StoreNames { names, rows, out: out.join(split.name()) })
                };
                let stores = splits.iter().map(store).collect::<Result<_>>()?;
                VectorStores::create(Entity::Item, stores, precision)
            }
            Self::Concepts(list) => {
                let names = json::read::<Vec<String>>(list)?.into_iter().collect();
                let store = StoreNames { names, rows: Column::default(), out: out.join(CONCEPTS) };
                VectorStores::create(Entity::Concept, vec![store], precision)
            }
        }
    }

    pub(super) fn output(&self, artifact: Artifact) -> Result<VectorStore> {
        let (coverage, warnings) = json::read(&artifact.path(REPORT))?;
        Ok(VectorStore {
            coverage,
            warnings,
            is_shared: matches!(self, Self::Concepts(_)),
            artifact,
        })
    }
}

/// Ends a step that has filled `stores`.
pub(super) fn finish(stores: VectorStores, warnings: &[String], out: &Path) -> Result<()> {
    json::write(&out.join(REPORT), &(stores.finish()?, warnings))
}

/// The vectors of each split.
pub struct VectorStore {
    pub coverage: Coverage,
    /// About the files that they came from.
    pub warnings: Vec<String>,
    is_shared: bool,
    artifact: Artifact,
}

impl VectorStore {
    pub fn split(&self, name: SplitName) -> Input {
        self.artifact.part(if self.is_shared { CONCEPTS } else { name.name() })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ImportVectors {
    pub files: Vec<Input>,
    pub array: Option<String>,
    pub subjects: Subjects,
    pub precision: Precision,
}

impl Step for ImportVectors {
    const KIND: &str = "vectors";
    type Output = VectorStore;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let files = self.files.iter().map(|file| &**file).collect();
        let source = ArrayFiles { files, array: self.array.as_deref() };
        let mut stores = self.subjects.create_stores(self.precision, job.out)?;
        vectors::import(&source, &mut stores, |done| job.progress(done, self.files.len()))?;
        finish(stores, &[], job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        self.subjects.output(artifact)
    }
}
