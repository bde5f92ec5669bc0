//! Many short lists in one allocation, for tables that are rebuilt on every run of a pass.

use cranelift_entity::{EntityRef, SecondaryMap};

/// A place in a list. The default is its end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor(u32);

/// A list for each key, the latest item first.
pub struct Lists<K: EntityRef, V> {
    heads: SecondaryMap<K, Cursor>,
    links: Vec<(V, Cursor)>,
}

impl<K: EntityRef, V: Copy> Lists<K, V> {
    pub fn new() -> Self {
        Lists { heads: SecondaryMap::new(), links: Vec::new() }
    }

    pub fn push(&mut self, key: K, item: V) {
        self.links.push((item, self.heads[key]));
        self.heads[key] = Cursor(self.links.len() as u32);
    }

    /// The start of a list. Reading through a cursor leaves the owner free to change in between.
    pub fn start(&self, key: K) -> Cursor {
        self.heads[key]
    }

    /// Empties a list, and gives the start of what it held.
    pub fn take(&mut self, key: K) -> Cursor {
        if self.heads[key].0 == 0 { Cursor::default() } else { std::mem::take(&mut self.heads[key]) }
    }

    pub fn next(&self, cursor: &mut Cursor) -> Option<V> {
        let (item, next) = self.links[cursor.0.checked_sub(1)? as usize];
        *cursor = next;
        Some(item)
    }

    pub fn latest(&self, key: K) -> Option<V> {
        self.next(&mut self.start(key))
    }
}
