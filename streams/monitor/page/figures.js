// Works out rates and totals from successive statuses.

// Under a backlog commits come 2 s apart, so a shorter span would flicker.
const spanSeconds = 5;

export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

// complete puts empty lists where Go's JSON has null.
function complete(status) {
  const fill = (object, ...lists) => lists.forEach((list) => (object[list] ??= []));
  fill(status, "steps", "tasks", "instances", "topics", "stores", "drops");
  status.steps.forEach((step) => fill(step, "from"));
  status.tasks.forEach((task) => fill(task, "inputs", "restores", "replays", "watermarks"));
  status.instances.forEach((instance) => fill(instance, "active", "standby"));
  return status;
}

const secondsBetween = (earlier, later) => (Date.parse(later.time) - Date.parse(earlier.time)) / 1000;

const work = (status) => status.commitTime.count + sum(status.topics, (topic) => topic.read + topic.written);

// continues is false after a restart, and when a load balancer picks another instance.
function continues(earlier, later) {
  return earlier.instance === later.instance && work(earlier) <= work(later) && secondsBetween(earlier, later) >= 0;
}

export class Figures {
  #recent = [];

  add(status) {
    complete(status);
    if (this.status && !continues(this.status, status)) this.#recent = [];
    this.#recent.push(status);
    while (this.#recent.length > 2 && secondsBetween(this.#recent[1], status) >= spanSeconds) this.#recent.shift();
  }

  get status() {
    return this.#recent.at(-1);
  }

  // growth is how far a counter, read from a status, has lately risen.
  growth(counter) {
    return counter(this.status) - counter(this.#recent[0]);
  }

  rate(counter) {
    return this.growth(counter) / secondsBetween(this.#recent[0], this.status);
  }

  // topicRate takes "read" or "written".
  topicRate(name, direction) {
    return this.rate((status) => status.topics.find((topic) => topic.name === name)?.[direction] ?? 0);
  }

  // mean is that of what has lately entered the histograms of a status.
  mean(histograms) {
    const total = (field) => (status) => sum(histograms(status), (histogram) => histogram?.[field] ?? 0);
    return this.growth(total("seconds")) / this.growth(total("count"));
  }

  // lag is that of one topic, or of all. It is unknown if no running task reads it.
  lag(topic) {
    const inputs = this.status.tasks.flatMap((task) => task.inputs).filter((input) => !topic || input.topic === topic);
    return inputs.length > 0 ? sum(inputs, (input) => input.lag) : NaN;
  }
}
