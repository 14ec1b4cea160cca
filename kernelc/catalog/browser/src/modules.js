// A pass's table of modules, as a tree of Maps with a level for each part of the key, and for each item of a list.
import { fromJson, isList, isMap, show } from "./values.js";

// By length: the keys that start a list, which equal no value.
const LIST_MARKS = [];

// The subtree for one part of a key; it is made if `isAdding`, and may otherwise be missing.
export const descend = (tree, part, isAdding) => {
  if (isList(part)) {
    tree = descend(tree, (LIST_MARKS[part.length] ??= {}), isAdding);
    for (let i = 0; i < part.length; i++) tree = descend(tree, part[i], isAdding);
    return tree;
  }
  const key = isMap(part) ? show(part) : part;
  if (isAdding && !tree.has(key)) tree.set(key, new Map());
  return tree?.get(key);
};

// Each row is the parts of a key, and then the module's name.
export const moduleTree = (rows) => {
  const root = new Map();
  for (const row of rows) {
    row.slice(0, -1).reduce((tree, part) => descend(tree, fromJson(part), true), root).module = row.at(-1);
  }
  return root;
};
