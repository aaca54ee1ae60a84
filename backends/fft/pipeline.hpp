#pragma once

#include "tutti/backends/fft/transform.hpp"

namespace tutti::fft {

// One rank's memory between stages. Stages write the two outboxes in turn.
struct Workspace {
  Memory outboxes[2], inbox;
  std::vector<std::byte*> peers[2];  // Every rank's outbox, if all can be read in place.
};

// The stages of one direction, and the handovers between them.
//
// A *piece* is what one rank has after a stage and another needs for the next. Its sender's stage writes it
// packed into an outbox. The receiver's stage reads it there if memory is shared, and otherwise from the
// inbox that an alltoallv fills. So no pass over the data only packs, copies or unpacks. A first or last
// stage without axes handles only those pieces that its neighbour cannot reach in the caller's buffers.
class Pipeline {
 public:
  using MakeTransformer = std::function<std::unique_ptr<Transformer>(const LocalStage&)>;

  Pipeline(Communicator& communicator, std::vector<Stage> stages, DataType type, bool backward,
           const MakeTransformer& make);

  // The least that each must hold.
  Bytes outbox_size(int which) const;
  Bytes inbox_size() const;
  // Decides how each handover travels. `accuracy` is that of each.
  void choose_paths(bool shared, const Accuracy& accuracy);

  // Adds each exchange to the report, and returns the error that it guarantees and that it made.
  std::vector<Loss> run(const Workspace& workspace, std::byte* input, std::byte* output, double scale);

 private:
  struct Piece {
    Rank peer;
    Box box;
    Bytes in_outbox, in_inbox;
  };
  struct Handover {
    Exchange exchange;
    std::int64_t point_size;
    std::vector<Piece> sent, received;  // Each with this rank's own, which lies last in its outbox.
    std::optional<Call> call;           // Without one, pieces are read in place.
    Loss loss;
  };
  // The caller's buffer on each rank. Those out of reach are null.
  using Reach = std::vector<std::byte*>;

  Handover plan_handover(std::size_t index) const;
  Reach reach_of(std::byte* own, bool input);
  std::optional<View> in_callers_buffer(std::size_t index, Rank sender, Rank receiver,
                                        const Box& piece) const;

  Communicator& communicator_;
  Rank rank_;
  std::vector<Stage> stages_;
  DataType type_;
  bool backward_;
  std::vector<std::unique_ptr<Transformer>> transformers_;
  std::vector<Handover> handovers_;
  Reach inputs_, outputs_;
};

}  // namespace tutti::fft
