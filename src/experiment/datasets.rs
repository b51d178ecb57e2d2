//! The data sets that an experiment file lists, and the layers that they add to a run.

use anyhow::Result;

use crate::config::{self, Document};
use crate::error::{hint, require};
use crate::report::UniqueNames;

/// An item of `datasets`, or a `[[dataset]]`.
pub struct ListedDataset {
    pub name: String,
    pub slug: String,
    set: Document,
}

impl ListedDataset {
    /// Reads the file's data sets, and checks the names that its runs and `chosen` refer to.
    pub fn read_all(file: &Document, chosen: &[String]) -> Result<Vec<Self>> {
        let short = file.get("datasets").entries().into_iter();
        let short = short.map(|(_, name)| (name.clone(), name.nested("data.dataset")));
        let full = file.get("dataset").entries().into_iter();
        let full = full.map(|(_, entry)| (entry.get("name"), entry.get("set")));

        let (mut listed, mut slugs) = (Vec::<Self>::new(), UniqueNames::default());
        for (written, set) in short.chain(full) {
            let name: String = written.extract()?;
            written.require(!name.trim().is_empty(), "the name is empty")?;
            written
                .require(!name.contains(char::is_control), "the name has a control character")?;
            let is_new = listed.iter().all(|other| other.name != name);
            written.require(is_new, format!("duplicate data set name `{name}`"))?;
            listed.push(Self { slug: slugs.slug(&name, "dataset"), name, set });
        }

        let names = Vec::from_iter(listed.iter().map(|dataset| &dataset.name));
        let unknown = |name: &str| match names[..] {
            [] => {
                format!("there is no data set `{name}`; the file has no `datasets` or [[dataset]]")
            }
            _ => format!("there is no data set `{name}`; {}", hint(name, &names)),
        };
        for (_, run) in file.get("run").entries() {
            for (name, written) in run.get("dataset").entries() {
                written.require(names.contains(&&name), unknown(&name))?;
            }
        }
        for name in chosen {
            require!(names.contains(&name), "--dataset: {}", unknown(name));
        }
        Ok(listed)
    }

    /// The layers that follow the file's `[set]`: the data set's, then the values of a run's
    /// `config` that override it. The rest of `config` stays below `[set]`, as in any experiment.
    pub fn layers(&self, config: &Document) -> Result<[Document; 2]> {
        let overriding = common_keys(&config::merge([config])?, &config::merge([&self.set])?);
        Ok([self.set.clone(), config::merge(&overriding)?])
    }

    /// A run's `dataset.NAME.set`.
    pub fn layer_of(&self, run: &Document) -> Document {
        run.descend(["dataset", &self.name, "set"])
    }
}

/// Each value of `layer` whose key `other` also sets, as a layer of its own.
fn common_keys(layer: &Document, other: &Document) -> Vec<Document> {
    let under_key = |(key, part): (String, Document)| {
        let rival = other.get(&key);
        let merges = part.value().is_object()
            && rival.value().is_object()
            && !config::changes_variant(rival.value(), part.value());
        let parts = if merges {
            common_keys(&part, &rival)
        } else {
            Vec::from_iter(rival.is_set().then_some(part))
        };
        Vec::from_iter(parts.iter().map(|part| part.nested(&key)))
    };
    layer.entries().into_iter().flat_map(under_key).collect()
}
