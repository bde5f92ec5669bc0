//! Small changes to a file that keep most of its structure, so that they get past a parser's first checks.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Random(TestRng);

impl Random {
    pub fn new(case: u64) -> Random {
        Random(TestRng::from_seed(RngAlgorithm::ChaCha, &case.to_le_bytes().repeat(4)))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound.max(1))
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// How many changes to make: mostly one.
    fn count(&mut self) -> usize {
        *self.pick(&[1, 1, 1, 1, 2, 2, 3, 6])
    }

    /// Drops, repeats, swaps, replaces or adds an item, or cuts the list short.
    fn rearrange<T: Clone>(&mut self, items: &mut Vec<T>, other: T) {
        let (at, to) = (self.below(items.len()), self.below(items.len()));
        match self.below(16) {
            _ if items.is_empty() => items.push(other),
            0 => items.truncate(at),
            1..=3 => drop(items.remove(at)),
            4..=6 => items.insert(to, items[at].clone()),
            7..=9 => items.swap(at, to),
            10..=12 => items[at] = other,
            _ => items.insert(at, other),
        }
    }
}

/// The header, then each instruction.
fn instructions(mut words: &[u32]) -> Vec<Vec<u32>> {
    let mut list = vec![words.split_off(..5).unwrap().to_vec()];
    while let Some(&first) = words.first() {
        list.push(words.split_off(..first as usize >> 16).unwrap().to_vec());
    }
    list
}

pub fn spirv(random: &mut Random, seeds: &[Vec<u32>]) -> Vec<u8> {
    let [mut list, donor] = [(); 2].map(|()| instructions(random.pick(seeds).as_slice()));
    let bound = list[0][3] as usize;
    for _ in 0..random.count() {
        let (at, foreign) = (random.below(list.len()), random.pick(&donor).clone());
        if list.is_empty() || random.below(4) == 0 {
            random.rearrange(&mut list, foreign);
            continue;
        }
        let inst = &mut list[at];
        let index = random.below(inst.len());
        match random.below(8) {
            _ if inst.is_empty() => {}
            0 => inst[index] = *random.pick(&[0, 1, 2, 3, 31, 32, 64, 255, 65535, 1 << 31, u32::MAX]),
            1 => inst[index] ^= 1 << random.below(32),
            2 => inst[index] = inst[index].wrapping_add(random.below(7) as u32).wrapping_sub(3),
            3 => inst[0] = inst[0] & !0xffff | foreign[0] & 0xffff,
            4 => {
                let id = random.below(bound) as u32;
                random.rearrange(inst, id);
                let length = inst.len() as u32;
                inst.iter_mut().take(1).for_each(|first| *first = length << 16 | *first & 0xffff);
            }
            _ => *inst.iter_mut().skip(1).nth(index.saturating_sub(1)).unwrap_or(&mut 0) = random.below(bound) as u32,
        }
    }
    list.into_iter().flatten().flat_map(u32::to_le_bytes).collect()
}

/// Tokens that parsers tend to get wrong.
const AWKWARD: &str = "0 1 -1 -0.0 32 64 255 65536 4294967295 18446744073709551616 1e999 nan inf 0x 0xffffffffffffffff \
                       ( ) [ ] { } \" \\ ; # ? % @ $ : , = . - é 😀 \0 \r \t \u{feff} \u{2028}";

/// Runs of letters and digits, with their sigil, and single other characters.
fn tokens(line: &str) -> Vec<String> {
    let mut tokens: Vec<String> = Vec::new();
    for letter in line.chars() {
        let is_word = |letter: char| letter.is_alphanumeric() || "_.-".contains(letter);
        match tokens.last_mut() {
            Some(last) if is_word(letter) && last.ends_with(|end| is_word(end) || "%@$?#:".contains(end)) => {
                last.push(letter);
            }
            _ => tokens.push(letter.into()),
        }
    }
    tokens
}

pub fn text(random: &mut Random, seeds: &[String]) -> Vec<u8> {
    let [mut lines, donor] = [(); 2].map(|()| random.pick(seeds).split_inclusive('\n').map(tokens).collect::<Vec<_>>());
    let vocabulary = [lines.concat(), donor.concat()];
    let awkward: Vec<String> = AWKWARD.split(' ').map(Into::into).collect();
    for _ in 0..random.count() {
        let (at, foreign) = (random.below(lines.len()), random.pick(&donor).clone());
        if lines.is_empty() || random.below(4) == 0 {
            random.rearrange(&mut lines, foreign);
            continue;
        }
        let (line, words) = (&mut lines[at], random.pick(&vocabulary));
        let index = random.below(line.len());
        match random.below(40) {
            _ if line.is_empty() => {}
            0 => line[index] = line[index].repeat(*random.pick(&[2, 300, 5000])),
            1..=8 => {
                let token = random.pick(&awkward).clone();
                random.rearrange(line, token);
            }
            9..=14 => {
                let token = random.pick(words).clone();
                random.rearrange(line, token);
            }
            _ => replace_by_like(random, line, words),
        }
    }
    lines.concat().concat().into_bytes()
}

/// Puts a word for a word, a number for a number or a name for a name, which often still parses.
fn replace_by_like(random: &mut Random, line: &mut [String], vocabulary: &[String]) {
    let kind = |token: &str| match token.chars().next() {
        Some('a'..='z') => 'a',
        Some('A'..='Z') => 'A',
        Some('0'..='9' | '-') => '0',
        other => other.unwrap_or(' '),
    };
    let places: Vec<usize> = (0..line.len()).filter(|&at| line[at].contains(char::is_alphanumeric)).collect();
    let Some(&at) = places.get(random.below(places.len())) else { return };
    let alike: Vec<&String> = vocabulary.iter().filter(|token| kind(token) == kind(&line[at])).collect();
    if let Some(token) = alike.get(random.below(alike.len())) {
        line[at].clone_from(token);
    }
}
