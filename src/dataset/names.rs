//! Vocabularies, which map ids to names.

use std::cmp::Ordering;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::column::Column;
use super::entity::Entity;
use cb_runtime::reading::{name_order, spellings};
use cb_runtime::{NONE_OF_THE_ABOVE, OptionId, Question};

/// A list of strings, stored in one buffer with their end offsets.
#[derive(Debug, Default, PartialEq)]
pub struct StringTable {
    ends: Column<u64>,
    text: Column<u8>,
}

impl StringTable {
    pub fn open(stem: &Path) -> Result<Self> {
        Ok(Self {
            ends: Column::open(&stem.with_extension("ends"))?,
            text: Column::open(&stem.with_extension("text"))?,
        })
    }

    pub fn save(&self, stem: &Path) -> Result<()> {
        Column::save(&self.ends, &stem.with_extension("ends"))?;
        Column::save(&self.text, &stem.with_extension("text"))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> &str {
        str::from_utf8(self.bytes(index)).expect("names are written as UTF-8")
    }

    fn bytes(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start as usize..self.ends[index] as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The order of a vocabulary.
    pub fn order<T: AsRef<[u8]> + ?Sized>(left: &T, right: &T) -> Ordering {
        name_order(left.as_ref(), right.as_ref())
    }

    /// The index of `name`, by binary search. The list must be sorted by [`StringTable::order`].
    pub fn find(&self, name: &str) -> Option<usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match Self::order(self.bytes(middle), name.as_bytes()) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return Some(middle),
            }
        }
        None
    }

    /// The id of each name in `known`. Names that it lacks get new ids, from `known.len()` up.
    pub fn ids_among(&self, known: &Self) -> Vec<u32> {
        let mut unused = known.len()..;
        // Both lists are sorted, so one merge pass is enough.
        let mut candidates = (0..known.len()).peekable();
        let id = |index| {
            let compare =
                |&candidate: &usize| Self::order(known.bytes(candidate), self.bytes(index));
            while candidates.next_if(|candidate| compare(candidate).is_lt()).is_some() {}
            let id = candidates
                .next_if(|candidate| compare(candidate).is_eq())
                .or_else(|| unused.next());
            id.expect("the range is unbounded") as u32
        };
        (0..self.len()).map(id).collect()
    }

    /// Like [`StringTable::ids_among`], but a new tag may be a known one in other [`spellings`].
    pub fn tag_ids_among(&self, known: &Self) -> Vec<u32> {
        let mut ids = self.ids_among(known);
        for (tag, id) in self.iter().zip(&mut ids).filter(|(_, id)| **id as usize >= known.len()) {
            *id = spellings(tag).find_map(|other| known.find(&other)).map_or(*id, |id| id as u32);
        }
        ids
    }
}

impl<S: AsRef<str>> FromIterator<S> for StringTable {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let (mut ends, mut text) = (Vec::new(), Vec::new());
        for name in names {
            text.extend_from_slice(name.as_ref().as_bytes());
            ends.push(text.len() as u64);
        }
        Self { ends: ends.into(), text: text.into() }
    }
}

/// The names that one split uses, each list sorted by [`StringTable::order`].
///
/// Where options are concepts, the first two lists are the same, and so are their ids.
#[derive(Debug, Default)]
pub struct Vocabulary {
    pub concepts: StringTable,
    pub options: StringTable,
    pub items: StringTable,
    /// Values of categorical columns, as `column=value`.
    pub tags: StringTable,
}

/// The length of each list of a vocabulary. An id at or above it was not seen in training.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub concepts: usize,
    pub options: usize,
    pub items: usize,
    pub tags: usize,
    /// The id of "None of the Above", if it is an option.
    pub nota: Option<OptionId>,
}

impl Vocabulary {
    /// The subfolder that holds it, in a split's folder and in a model's.
    const FOLDER: &str = "vocabulary";

    pub fn open(parent: &Path) -> Result<Self> {
        let open = |name| StringTable::open(&parent.join(Self::FOLDER).join(name));
        Ok(Self {
            concepts: open("concepts")?,
            options: open("options")?,
            items: open("items")?,
            tags: open("tags")?,
        })
    }

    pub fn save(&self, parent: &Path) -> Result<()> {
        let folder = parent.join(Self::FOLDER);
        fs::create_dir_all(&folder)?;
        self.concepts.save(&folder.join("concepts"))?;
        self.options.save(&folder.join("options"))?;
        self.items.save(&folder.join("items"))?;
        self.tags.save(&folder.join("tags"))
    }

    pub fn of(&self, entity: Entity) -> &StringTable {
        match entity {
            Entity::Item => &self.items,
            Entity::Concept => &self.concepts,
        }
    }

    /// The names of a question's members.
    pub fn members_of<'a>(&'a self, question: &Question<'a>) -> impl Iterator<Item = &'a str> {
        question.members.iter().map(|member| self.concepts.get(member.0 as usize))
    }

    /// The options of a question, as the source spelled them.
    pub fn options_of<'a>(&'a self, question: &Question<'a>) -> impl Iterator<Item = &'a str> {
        // Options that are not concepts are prefixed with their question's name.
        let owner = match question.item {
            Some(item) => self.items.get(item.0 as usize),
            None => self.concepts.get(question.concept.0 as usize),
        };
        question.options.iter().map(move |option| {
            let name = self.options.get(option.0 as usize);
            name.strip_prefix(owner).and_then(|rest| rest.strip_prefix(": ")).unwrap_or(name)
        })
    }

    pub fn sizes(&self) -> Sizes {
        Sizes {
            concepts: self.concepts.len(),
            options: self.options.len(),
            items: self.items.len(),
            tags: self.tags.len(),
            nota: self.options.find(NONE_OF_THE_ABOVE).map(|id| OptionId(id as u32)),
        }
    }
}

/// The paths of an aligned split's vocabularies, which are opened only if a model needs names.
#[derive(Clone, Debug)]
pub struct VocabularyPaths {
    pub split: PathBuf,
    /// The folder with the vocabulary that it was aligned to, if any.
    pub trained: Option<PathBuf>,
    /// The folder of the `Descriptions`, for a model that shows them.
    pub descriptions: Option<PathBuf>,
    /// A JSON list of pairs of concepts, for a model that reads their links.
    pub edges: Option<PathBuf>,
}

impl VocabularyPaths {
    /// A name for every id: those seen in training, then the split's new ones. It is not sorted.
    pub fn open(&self) -> Result<Vocabulary> {
        let names = Vocabulary::open(&self.split)?;
        let Some(trained) = &self.trained else { return Ok(names) };
        let known = Vocabulary::open(trained)?;
        let join = |known: &StringTable, names: &StringTable| {
            let new = names
                .iter()
                .zip(names.ids_among(known))
                .filter(|&(_, id)| id as usize >= known.len());
            known.iter().chain(new.map(|(name, _)| name)).collect()
        };
        Ok(Vocabulary {
            concepts: join(&known.concepts, &names.concepts),
            options: join(&known.options, &names.options),
            items: join(&known.items, &names.items),
            tags: join(&known.tags, &names.tags),
        })
    }
}
