// Reads what is typed into the search box.

const STRAY_WORD = /^[-[\]]$/; // as in a pasted "[ FAILED ] Suite.Name" or "FAILED id - message"
const WRAPPED_WORD = /^(?:'(.+)'|"(.+)"|\((.+)\))$/;

// Tools print one id in many ways: tests/test_a.py::Sort::test_b is also tests.test_a.Sort.test_b.
function plainId(text) {
  return text.toLowerCase().replace(/\.py(?=$|:)/, "").replace(/::|[/\\#]/g, ".").replace(/^\.+(?=.)/, "");
}

let searchedTexts; // made at the first search

function makeSearchedTexts() {
  const ofTest = (_, test) => [nameOf(test), plainId(nameOf(test)), rowOf(test).title].join("\n").toLowerCase();
  const ofNote = (note) => (note ? `${note.words}\n${note.message}`.toLowerCase() : "");
  return { tests: data.cases.map(ofTest), notes: notes.map(ofNote) };
}

function wordsOf(query) {
  const words = query.toLowerCase().split(/\s+/).filter((word) => word && !STRAY_WORD.test(word));
  return words.map((word) => word.replace(WRAPPED_WORD, "$1$2$3"));
}

// The columns that a query names, and a check of a result for each of its other words.
function readQuery(query) {
  const named = [];
  const checks = [];
  for (const word of wordsOf(query)) {
    searchedTexts ??= makeSearchedTexts();
    const id = plainId(word);
    const inTest = searchedTexts.tests.map((text) => text.includes(word) || text.includes(id));
    // In a column triton-3.9, "triton" should find the tests of that name, and not all of them.
    const columns = inTest.includes(true) ? [] : data.columns;
    const namesake = columns.find((column) => column.name.toLowerCase() === word);
    if (namesake) {
      named.push(namesake);
      continue;
    }
    const inNote = searchedTexts.notes.map((text) => text.includes(word));
    const inColumn = new Set(columns.filter((column) => column.name.toLowerCase().includes(word)));
    checks.push((column, test) => inTest[test] || inNote[column.note[test]] || inColumn.has(column));
  }
  return { named, checks };
}
