//! Keeps each run, and all that comes from it, in one matter.

use anyhow::Result;

use super::{Deletion, Job, Question, RunService};
use crate::{
    domain::Run,
    matters::{Matter, place},
    refuse,
    retrieval::EmbeddingCache,
    runs::{Store, Unavailable},
};

impl RunService {
    /// The service for the runs of another matter, or of none.
    pub fn within(&self, store: Store) -> Self {
        Self { store, ..self.clone() }
    }

    /// The service for the matter that the run with exactly this id is in.
    pub fn holding(&self, id: &str) -> Result<Self> {
        Ok(self.within(self.matters.holding(id)?.ok_or_else(|| Unavailable::Missing(id.into()))?))
    }

    /// The id that [`Matters::resolve`](crate::matters::Matters::resolve) finds, with the service for its matter.
    pub fn resolve(&self, matter: Option<&str>, given: &str) -> Result<(Self, String)> {
        self.matters.resolve(matter, given).map(|(store, id)| (self.within(store), id))
    }

    /// The matter that `question` is asked in: that of the run which it follows up, or else the one that it names.
    pub(super) fn matter_for(&self, question: &Question, earlier: Option<&Run>) -> Result<Option<Matter>> {
        let named = question.matter.as_deref().map(|name| self.matters.open(name)).transpose()?;
        match (earlier, named) {
            (Some(earlier), None) => self.matter_of(earlier)?.map(|name| self.matters.open(&name)).transpose(),
            (Some(earlier), Some(named)) => self.check_is_in(earlier, Some(&named.name)).map(|()| Some(named)),
            (None, named) => Ok(named),
        }
    }

    /// Where it is kept or, if it is not saved, where it was asked.
    fn matter_of(&self, run: &Run) -> Result<Option<String>> {
        let store = self.matters.holding(&run.id)?;
        Ok(store.as_ref().map_or(run.settings.matter_name(), Store::matter).map(String::from))
    }

    /// Refuses to let the text of `source` into a run of another matter.
    pub fn check_is_in(&self, source: &Run, matter: Option<&str>) -> Result<()> {
        let own = self.matter_of(source)?;
        if own.as_deref() != matter {
            refuse!("run {} is {}, and this question is {}", source.id, place(own.as_deref()), place(matter));
        }
        Ok(())
    }

    /// Notes that `job` follows the plan of `source`, and so holds its text.
    pub fn derive_from(&self, job: &mut Job, source: Run) -> Result<()> {
        self.check_is_in(&source, job.run.settings.matter_name())?;
        job.run.ancestors.splice(..0, source.ancestors.into_iter().chain([source.id]));
        Ok(())
    }

    /// Moves a run, with all that it came from and all that came from those, to a matter or to none. Gives their ids.
    /// The records are not changed.
    pub fn move_conversation(&self, id: &str, matter: Option<&str>) -> Result<Vec<String>> {
        let _lock = self.matters.lock()?;
        let target = self.matters.store(matter)?;
        if target == self.store {
            return Ok(Vec::new());
        }
        let ids = self.store.relatives(id)?;
        let leases = ids.iter().map(|id| self.store.lease(id)).collect::<Result<Vec<_>>>()?;
        if let Some(sweep) = self.sweeps.holding(&ids)?.first() {
            refuse!("run {id} belongs to sweep {sweep}, which keeps its own copy of the question");
        }
        for id in &ids {
            if let Some(name) = self.store.load(id)?.settings.matter_name() {
                refuse!("run {id} was asked {} and holds its text, so it cannot be moved", place(Some(name)));
            } else if target.has(id) {
                refuse!("there is already a run {id} {}", place(target.matter()));
            }
        }
        for (id, lease) in ids.iter().zip(leases) {
            EmbeddingCache::of(&self.store).delete(id)?;
            lease.move_to(&target.lease(id)?)?;
        }
        Ok(ids)
    }

    /// Deletes a matter with its runs, uploads and vectors, unless one of its runs is going on.
    pub fn delete_matter(&self, name: &str) -> Result<Deletion> {
        let deleted = self.matters.delete(name)?;
        deleted.iter().try_for_each(|id| self.marks.delete(id))?;
        // A follow-up that had not yet saved when its conversation was moved was left behind.
        let derived = self.matters.store(None)?.derived(&deleted)?;
        Ok(Deletion { deleted, derived, sweeps: Vec::new() })
    }
}
