import { data, document } from "./page.js";
import { showSearch } from "./viewer.js";

showSearch(document.querySelector("main"), data);
